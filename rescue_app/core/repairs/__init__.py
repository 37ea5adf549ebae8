"""Follows bad rows from the table that had them into every model that was built from them.

`faults.py` says which checks have found bad rows, `spells.py` dates a table's own, and `models.py` those that
a model took from its inputs. `witnesses.py` orders a build and a repair that have no times to compare.
Start reading at `history.py`.
"""
