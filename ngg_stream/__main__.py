"""`python -m ngg_stream` is `ngg-stream`."""

from ngg_stream.cli.main import main

if __name__ == "__main__":
    main()
