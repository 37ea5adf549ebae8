from fitness.cli import main

main(prog_name="scripts/fitness")
