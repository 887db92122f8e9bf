"""`simamp probe`."""

from argparse import Namespace

from simamp.calibrate.result import MAX_DEPTH, MAX_SHAPES, Shape
from simamp.calibrate.script import probe_text
from simamp.calibrate.shapes import shapes_of
from simamp.cli.jobs import chosen_devices, new_job
from simamp.compare.sides import pieces_of
from simamp.device.gemm import Gemm
from simamp.errors import InputError
from simamp.files import keep_apart, replacing


def main(options: Namespace) -> int:
    used: dict[Shape, None] = {}
    if options.SCRIPT:
        keep_apart(options.SCRIPT, options.output)
        for device in chosen_devices(options):
            with pieces_of(new_job(options.SCRIPT, device, options)) as pieces:
                for piece in pieces:
                    used |= {
                        shape: None for sent in piece.events for shape in shapes_of(sent.event)
                    }
    elif options.args:
        raise InputError("the arguments after -- are for a script. Name one, or drop them.")
    shapes = [shape for shape in used if Gemm(*shape[1:]).k <= MAX_DEPTH][:MAX_SHAPES]
    with replacing(options.output) as file:
        file.write(probe_text(shapes).encode())
    if options.SCRIPT:
        print(f"{options.SCRIPT} uses {len(used)} product shapes, and the probe has {len(shapes)}.")
    print(f"Wrote {options.output}. Run it with Python on the machine that has the card.")
    return 0
