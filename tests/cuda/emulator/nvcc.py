"""Stands in for nvcc: it builds the CUDA project in this folder for the processor, against cuda_on_cpu.h."""

import os
import re
import sys
from pathlib import Path

if "--version" in sys.argv:
    sys.exit(print("emulator"))
for path in (*Path().rglob("*.cu"), *Path().rglob("*.h")):
    source = re.sub(r'#include [<"](thrust/|cuda\.h|cuda_profiler).*', "", path.read_text())
    path.write_text(re.sub(r"(\w+)<<<(.*?)>>>", r"launch(\1, \2)", source))
header = Path(__file__).with_name("cuda_on_cpu.h")
flags = [argument for argument in sys.argv if argument.startswith(("-D", "-I", "-std", "-w"))]
os.execvp("g++", ["g++", *flags, "-ffp-contract=off", "-include", header, "-x", "c++", "program.cu", "-o", "main"])
