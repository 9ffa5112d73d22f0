"""Run the tests that need PyTorch: of tools/from_torch.py, and of DLPack."""

import argparse
import sys
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("words", nargs="*", help="run only the tests whose name holds one of these")
    add("--fovea", default=ROOT / "build/fovea", type=Path, help="the program")
    add("--library", default=ROOT / "build/libfovea.so", type=Path, help="the shared library")
    add("--device", default="cpu", help="where the converted models run")
    args = parser.parse_args()
    sys.path.insert(0, str(ROOT / "tools"))
    import harness

    harness.FOVEA, harness.LIBRARY = str(args.fovea.resolve()), str(args.library.resolve())
    harness.DEVICE = args.device
    loader = unittest.TestLoader()
    loader.testNamePatterns = [f"*{word}*" for word in args.words] or None
    result = unittest.TextTestRunner(verbosity=2).run(loader.discover(str(HERE)))
    sys.exit(not result.wasSuccessful() or result.testsRun == 0)


if __name__ == "__main__":
    main()
