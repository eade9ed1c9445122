"""Work out the keys that read a file. Each guess becomes an ordinary key, with a reason that is shown."""
