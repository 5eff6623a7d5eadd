#!/usr/bin/env python3
"""Makes the samples' texture, sounds, map and model. Run it from anywhere; it needs only Python."""

import math
import random
import struct
import wave
import zlib
from collections.abc import Callable
from pathlib import Path

from figure import figure

HERE = Path(__file__).parent
RATE = 22_050


def wood(path: Path, width: int = 256, height: int = 64) -> None:
    """Grain along the width, and darker edges, which set one beam off from the next."""
    rng = random.Random(1)
    streaks = [rng.uniform(-0.05, 0.05) for _ in range(height)]
    rows = bytearray()
    for y in range(height):
        rows.append(0)
        for x in range(width):
            drift = 2.2 * math.sin(x / 41) + 1.1 * math.sin(x / 17 + y / 9)
            shade = 0.92 + 0.08 * math.sin((y + drift) * 0.8) + streaks[y] + rng.uniform(-0.015, 0.015)
            edge = min(x * 2, (width - 1 - x) * 2, y, height - 1 - y)
            shade *= 0.7 + 0.3 * min(edge / 5, 1)
            rows += bytes(min(255, round(channel * shade)) for channel in (226, 178, 120))

    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    chunks = chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows, 9)) + chunk(b"IEND", b"")
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + chunks)


def sound(path: Path, seconds: float, modes: list[tuple[float, float]], noise: Callable[[float], float]) -> None:
    """Ringing modes, each a frequency and a rate of decay, under a burst of noise."""
    rng = random.Random(2)
    samples = []
    for frame in range(round(seconds * RATE)):
        t = frame / RATE
        ring = sum(math.sin(math.tau * hz * t) * math.exp(-decay * t) for hz, decay in modes)
        samples.append((ring + rng.uniform(-1, 1) * noise(t)) * min(1, (seconds - t) * 50))
    peak = max(map(abs, samples))
    with wave.open(str(path), "wb") as out:
        out.setparams((1, 2, RATE, 0, "NONE", ""))
        out.writeframes(b"".join(struct.pack("<h", round(sample / peak * 26_000)) for sample in samples))


def town(path: Path, side: int = 256, plot: int = 25) -> None:
    """A house on most plots, with streets between them."""
    rng = random.Random(3)
    cells = [["."] * side for _ in range(side)]
    for top in range(3, side - plot + 1, plot):
        for left in range(3, side - plot + 1, plot):
            if rng.random() < 0.3:
                continue
            wide, deep = rng.randint(6, 16), rng.randint(6, 16)
            x, y = left + rng.randint(3, plot - 3 - wide), top + rng.randint(3, plot - 3 - deep)
            for row in cells[y : y + deep]:
                row[x : x + wide] = "@" * wide
    rows = "".join("".join(row) + "\n" for row in cells)
    path.write_text(f"type octile\nheight {side}\nwidth {side}\nmap\n{rows}", newline="\n")


if __name__ == "__main__":
    wood(HERE / "textures/wood.png")
    sound(HERE / "sounds/knock.wav", 0.22, [(215, 24), (470, 34), (890, 55), (1480, 90)], lambda t: 1.5 * math.exp(-220 * t))
    sound(HERE / "sounds/thud.wav", 0.4, [(62, 11), (104, 17), (170, 30)], lambda t: 0.6 * math.exp(-90 * t))
    sound(HERE / "sounds/crack.wav", 0.35, [(330, 30), (1150, 60)], lambda t: 4 * math.exp(-14 * t - 260 * (t % 0.031)))
    town(HERE / "maps/town.map")
    sound(HERE / "sounds/chime.wav", 0.35, [(1320, 12), (1980, 16), (2640, 24)], lambda t: 0)
    figure(HERE / "models/figure.glb")
