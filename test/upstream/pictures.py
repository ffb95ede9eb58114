"""Writes one upright picture in the ways that cameras and editors store pictures."""

import sys
from pathlib import Path

from PIL import Image

ORIENTATION = 0x112
# What a camera does to the upright picture before it records each of EXIF's orientations.
STORED_AS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


def main(out: Path) -> None:
    out.mkdir(exist_ok=True)
    upright = Image.new("RGB", (48, 32))
    for index, colour in enumerate([(220, 40, 40), (40, 180, 60), (40, 70, 220), (240, 220, 60)]):
        left, top = 24 * (index % 2), 16 * (index // 2)
        upright.paste(colour, (left, top, left + 24, top + 16))
    upright.save(out / "upright.png")
    upright.quantize(4).save(out / "palette.png")
    upright.convert("CMYK").save(out / "cmyk.jpg", quality=95)
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[ORIENTATION] = orientation
        stored = upright.transpose(STORED_AS[orientation]) if orientation > 1 else upright
        stored.save(out / f"exif-{orientation}.jpg", exif=exif, quality=95, subsampling=0)
        stored.save(out / f"exif-{orientation}.webp", exif=exif, lossless=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
