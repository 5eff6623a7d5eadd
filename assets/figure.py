"""A figure of boxes, 1.8 m tall and facing +Z, with a skeleton and clips. It is grey, so that any colour suits it."""

import itertools
import json
import math
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any

Vector = tuple[float, float, float]

# Each bone's parent, and where its joint is in the model.
BONES: dict[str, tuple[str | None, Vector]] = {
    "hips": (None, (0, 0.85, 0)),
    "spine": ("hips", (0, 0.95, 0)),
    "head": ("spine", (0, 1.42, 0)),
    "left arm": ("spine", (0.34, 1.34, 0)),
    "right arm": ("spine", (-0.34, 1.34, 0)),
    "hand": ("right arm", (-0.34, 0.82, 0)),
    "left thigh": ("hips", (0.13, 0.8, 0)),
    "left shin": ("left thigh", (0.13, 0.42, 0)),
    "right thigh": ("hips", (-0.13, 0.8, 0)),
    "right shin": ("right thigh", (-0.13, 0.42, 0)),
}

# A bone, and a box's middle, size and shade.
BOXES: list[tuple[str, Vector, Vector, float]] = [
    ("hips", (0, 0.87, 0), (0.48, 0.18, 0.3), 0.15),
    ("spine", (0, 1.19, 0), (0.52, 0.46, 0.32), 0.8),
    ("head", (0, 1.6, 0), (0.38, 0.36, 0.38), 1),
    ("head", (0, 1.62, 0.19), (0.3, 0.07, 0.03), 0),
    ("head", (0, 1.8, -0.03), (0.07, 0.12, 0.4), 0.3),
]
for side, x in (("left", 1), ("right", -1)):
    BOXES += [
        (f"{side} arm", (0.36 * x, 1.34, 0), (0.22, 0.18, 0.26), 1),
        (f"{side} arm", (0.34 * x, 1.07, 0), (0.14, 0.4, 0.16), 0.5),
        (f"{side} arm", (0.34 * x, 0.82, 0), (0.16, 0.14, 0.18), 0.15),
        (f"{side} thigh", (0.13 * x, 0.61, 0), (0.2, 0.4, 0.22), 0.5),
        (f"{side} shin", (0.13 * x, 0.25, 0), (0.18, 0.36, 0.2), 0.3),
        (f"{side} shin", (0.13 * x, 0.05, 0.05), (0.2, 0.1, 0.32), 0.1),
    ]


def gait(swing: float, lean: float) -> dict[str, Sequence[float]]:
    return {
        "spine": [lean, lean],
        "left thigh": [-swing, 0, swing, 0, -swing],
        "right thigh": [swing, 0, -swing, 0, swing],
        "left shin": [5, 10, swing, 1.6 * swing, 5],
        "right shin": [swing, 1.6 * swing, 5, 10, swing],
        "left arm": [swing, 0, -swing, 0, swing],
        "right arm": [-25 - swing / 2, -25, -25 + swing / 2, -25, -25 - swing / 2],
    }


# Each clip's seconds, its bones' turns about X in degrees, and its hips' moves. Keys are evenly spaced.
CLIPS: dict[str, tuple[float, dict[str, Sequence[float]], list[Vector]]] = {
    "idle": (2, {"spine": [0, 3, 0], "right arm": [-25, -29, -25]}, [(0, 0, 0), (0, -0.015, 0), (0, 0, 0)]),
    "run": (0.6, gait(42, 10), [(0, y, 0) for y in (-0.07, 0.03, -0.07, 0.03, -0.07)]),
    "swing": (0.6, {"spine": [0, -10, -14, 24, 14, 0], "right arm": [-25, -120, -175, -35, -15, -25]}, []),
    "shoot": (0.3, {"spine": [0, 0], "right arm": [-70, -90, -102, -90], "left arm": [-30, -70, -70, -50]}, []),
    "dash": (
        0.4,
        {"spine": [10, 50, 45, 10], "left thigh": [0, -75, -60, 0], "right thigh": [0, 60, 50, 0], "left arm": [0, 70, 70, 0]},
        [(0, 0, 0), (0, -0.25, 2.4), (0, -0.2, 4.2), (0, 0, 5)],
    ),
}


def figure(path: Path) -> None:
    names, data = list(BONES), bytearray()
    views: list[dict[str, int]] = []
    accessors: list[dict[str, Any]] = []

    def add(rows: Sequence[Sequence[float]], code: str = "f", bounded: bool = False) -> int:
        packed = b"".join(struct.pack(f"<{len(row)}{code}", *row) for row in rows)
        views.append({"buffer": 0, "byteOffset": len(data), "byteLength": len(packed)})
        data.extend(packed + bytes(-len(packed) % 4))
        kind = {1: "SCALAR", 16: "MAT4"}.get(len(rows[0]), f"VEC{len(rows[0])}")
        component = {"f": 5126, "H": 5123, "B": 5121}[code]
        accessors.append({"bufferView": len(views) - 1, "componentType": component, "count": len(rows), "type": kind})
        if bounded:
            accessors[-1] |= {"min": list(map(min, zip(*rows))), "max": list(map(max, zip(*rows)))}
        return len(accessors) - 1

    positions, normals, colors, joints, indices = [], [], [], [], []
    for (bone, middle, size, shade), axis, sign in itertools.product(BOXES, range(3), (1, -1)):
        indices += [[len(positions) + corner] for corner in (0, 1, 2, 0, 2, 3)]
        for u, v in ((-1, -1), (1, -1), (1, 1), (-1, 1)):
            corner = {axis: sign, (axis + 1) % 3: u * sign, (axis + 2) % 3: v}
            positions.append([middle[at] + corner[at] * size[at] / 2 for at in range(3)])
            normals.append([sign * (at == axis) for at in range(3)])
            colors.append([shade] * 3)
            joints.append([names.index(bone), 0, 0, 0])
    attributes = {
        "POSITION": add(positions, bounded=True),
        "NORMAL": add(normals),
        "COLOR_0": add(colors),
        "JOINTS_0": add(joints, "B"),
        "WEIGHTS_0": add([[1, 0, 0, 0]] * len(joints)),
    }

    nodes: list[dict[str, Any]] = []
    for name, (parent, joint) in BONES.items():
        origin = BONES[parent][1] if parent else (0, 0, 0)
        nodes.append({"name": name, "translation": [round(a - b, 4) for a, b in zip(joint, origin)]})
        if parent:
            nodes[names.index(parent)].setdefault("children", []).append(len(nodes) - 1)
    unbinding = [[1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, -x, -y, -z, 1] for _, (x, y, z) in BONES.values()]

    animations = []
    for name, (seconds, turns, moves) in CLIPS.items():
        halves = {bone: [math.radians(angle) / 2 for angle in angles] for bone, angles in turns.items()}
        tracks = [(bone, "rotation", [[math.sin(h), 0, 0, math.cos(h)] for h in keys]) for bone, keys in halves.items()]
        if moves:
            tracks.append(("hips", "translation", [[a + b for a, b in zip(BONES["hips"][1], move)] for move in moves]))
        samplers, channels = [], []
        for bone, target, keys in tracks:
            times = [[seconds * at / (len(keys) - 1)] for at in range(len(keys))]
            channels.append({"sampler": len(samplers), "target": {"node": names.index(bone), "path": target}})
            samplers.append({"input": add(times, bounded=True), "output": add(keys)})
        animations.append({"name": name, "samplers": samplers, "channels": channels})

    document = {
        "asset": {"version": "2.0"},
        "scene": 0,
        "scenes": [{"nodes": [0, len(nodes)]}],
        "nodes": [*nodes, {"name": "body", "mesh": 0, "skin": 0}],
        "meshes": [{"primitives": [{"attributes": attributes, "indices": add(indices, "H"), "material": 0}]}],
        "materials": [{"pbrMetallicRoughness": {"metallicFactor": 0, "roughnessFactor": 0.6}}],
        "skins": [{"joints": list(range(len(nodes))), "inverseBindMatrices": add(unbinding)}],
        "animations": animations,
        "accessors": accessors,
        "bufferViews": views,
        "buffers": [{"byteLength": len(data)}],
    }
    text = json.dumps(document, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 4)
    chunks = struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(data), b"BIN") + data
    path.write_bytes(struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks)
