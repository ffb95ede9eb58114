"""Writes a picture as Pillow shows it: upright, and on white."""

import sys

from PIL import Image, ImageOps

picture = ImageOps.exif_transpose(Image.open(sys.argv[1])).convert("RGBA")
flat = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture).convert("RGB")
width, height = map(int, sys.argv[2].split("x"))
flat.resize((width, height), Image.Resampling.BICUBIC).save(sys.stdout.buffer, "PNG")
