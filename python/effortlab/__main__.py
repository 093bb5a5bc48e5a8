"""`python -m effortlab`: the program, also where pip's scripts are not on the path."""

import os
import subprocess
import sys

from effortlab._program import environment, find_program

if __name__ == "__main__":
    command = [str(find_program()), *sys.argv[1:]]
    if sys.platform == "win32":
        sys.exit(subprocess.call(command, env=environment()))
    os.execve(command[0], command, environment())
