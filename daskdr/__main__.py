"""``python -m daskdr`` is the ``daskdr`` command."""

from daskdr.cli import main

if __name__ == "__main__":
    main()
