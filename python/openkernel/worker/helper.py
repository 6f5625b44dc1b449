"""`python -m openkernel.worker.helper MODULE ARGUMENTS`: runs one of the judge's processes."""

import gc
import importlib
import sys

if __name__ == "__main__":
    gc.disable()  # collecting is an eighth of PyTorch's import
    module = importlib.import_module(f"openkernel.worker.judge.{sys.argv.pop(1)}")
    gc.freeze()
    gc.enable()
    module.main()
