"""Turns a stream of verdicts into a few incidents and their notices.

`roots.py` turns an investigation into signals, one for each node with a fault of its own. `tracking.py`
counts each node's consecutive failures and passes. `ledger.py` uses those counts to open, merge and resolve
incidents. `company.py` finds the faults that share one, and `catching_up.py` keeps it open until the last
node downstream is Healthy again.
"""
