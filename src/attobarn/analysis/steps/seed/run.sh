# The one entry point. It runs from the folder above this one, on whichever view is mounted.
set -e
rm -rf "$BARN_OUTPUT"
python code/main.py
