"""List releases, resolve pins to locks, and install locks as environments within a disk budget."""
