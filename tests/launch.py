"""The command, in a process of its own, with the placeholder model."""

from retrieval.cli import main
from tests.support import use_colour_model

if __name__ == "__main__":
    use_colour_model()
    main()
