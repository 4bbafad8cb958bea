"""What is done with a model once it is trained. The command, Kedro and Python all call these."""
