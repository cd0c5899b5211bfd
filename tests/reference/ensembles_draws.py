"""Print how often each row is drawn, a line for each bag. `ensembles.R` replays these samples."""

import sys

from betahat.ensembles.bags import draws

if __name__ == "__main__":
    rows, bags = map(int, sys.argv[1:])
    for bag in range(bags):
        print(*draws(rows, 0, bag))
