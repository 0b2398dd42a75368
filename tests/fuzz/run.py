"""Seeds each fuzz target with valid files and runs it. Findings go beside the fuzzer."""

import argparse
import gzip
import os
import struct
import subprocess
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

MODELS = Path(__file__).parent.parent / "models"


def header_of(path):
    whole = path.read_bytes()
    return whole[8 : 8 + int.from_bytes(whole[:8], "little")]


def npy(kind, fortran):
    header = f"{{'descr': '{kind}', 'fortran_order': {fortran}, 'shape': (2, 3), }}\n".encode()
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + bytes(48)


def box(kind, content):
    return struct.pack(">I", 8 + len(content)) + kind + content


def bmp(bits, compression):
    header = struct.pack("<2s8x2I2i2HI20x", b"BM", 70, 40, 4, 2, 1, bits, compression)
    return header + bytes(range(16)) + b"\2\1\0\2\1\0\0\0\0\3\1\2\3\0\0\1" * 2


REFERENCES = box(b"auxl", b"\0\2\0\2\0\1\0\3") + box(b"cdsc", b"\0\4\0\1\0\1")
META = box(b"hdlr", bytes(25)) + box(b"pitm", b"\0\0\0\0\0\1") + box(b"iref", bytes(4) + REFERENCES)
GREY_PROFILE = (bytes(16) + b"GRAYXYZ " + bytes(12) + b"acsp").ljust(131, b"\0") + struct.pack(
    ">B4s2I4s2I2H", 1, b"kTRC", 144, 16, b"curv", 0, 2, 0, 65535
)
IDX = struct.pack(">4I", 0x803, 2, 2, 2) + bytes(8)
MANIFEST = 'path,label,split,view\na.jpg,"x""",train,1\nb.jpg,y,train,\nc.jpg,y,test,2\n'
EXIF = b"MM\0*\0\0\0\x08\0\1\1\x12\0\3\0\0\0\1\0\6" + bytes(6)
FIRST_KEY = b"resnet.embedder.embedder.convolution.weight"
LATER_KEY = b"encoder.stages.1.layers.0.layer.2.normalization.bias"
TENSOR = b'{"dtype":"F32","shape":[1],"data_offsets":[0,4]}'
SEEDS = {
    "csv": [
        b"m" + MANIFEST.encode(),
        b"m" + MANIFEST.replace(",", ";").replace("y;test", "z;gallery").encode("utf-16"),
        b"iFilename\na.jpg\nb\n",
        b"l" + MANIFEST.encode(),
        b"lx\ny\nx\n",
        b"ppath1,path2,same,fold\na.jpg,b.jpg,1,0\na.jpg,c.jpg,no,1\n",
        b"pimage1,image2,label\na,b,1.0\na,c,0.0\nb,c,1\nb,images/a,0\n",
        "mid;class;set;part\r\nd;café;train;val\r\na;1.0;train;test\r\n".encode(),
        b"mfile,target\na,1\nb,1.0\nc,1\nA\\A_0001,Cafe\xcc\x81\nA/A_0002.jpg,caf\xc3\xa9\n",
    ],
    "pairs": [b"2\t1\nA\t1\t2\nA\t1\tA\t2\nA 2 1\r\nA 2 A 1\n", b"1\nA 1 2\nA 1 A 1#A 2 2"],
    "published": [b"1 a.jpg\n2 a.jpg\n3 a.jpg#1 1\n2 2\n3 1#1 x\n2 y#1 1\n2 1\n3 0"],
    "npy": [npy("<f4", False), npy(">f8", True), npy("<f2", False)],
    "idx": [IDX, gzip.compress(IDX)],
    "images": [
        b"\xff\xd8\xff\xe1\0\x22Exif\0\0" + EXIF + b"\xff\xda\0\2code\xff\0\xff\xd0\xff\xd9",
        b"\x89PNG\r\n\x1a\n\0\0\0\x1aeXIf" + EXIF + bytes(4),
        b'\x89PNG\r\n\x1a\n\0\0\0\x26iTXtXML:com.adobe.xmp tiff:Orientation="6"',
        b"\x89PNG\r\n\x1a\n\0\0\0\x0ciCCPa\0\0" + zlib.compress(b"a") + bytes(4),
        b"\xff\xd8\xff\xe2\0\xb0ICC_PROFILE\0\1\1" + GREY_PROFILE,
        b"GIF89a" + bytes(7) + b"!\xff\x0bICCRGBG1012\xa0" + GREY_PROFILE + b"\0",
        GREY_PROFILE,
        box(b"meta", bytes(4) + META),
        *(bmp(*kind) for kind in ((1, 0), (4, 2), (8, 1), (16, 3), (24, 0), (32, 6))),
        *(
            b"P%d # note\n2 2 %s0 1 1 0 " % (n, b"" if n % 3 == 1 else b"300 ") * 3
            for n in range(1, 7)
        ),
    ],
    "safetensors": [header_of(path) for path in MODELS.rglob("*.safetensors")]
    + [b'{"module.%s":%s,"_orig_mod.%s":%s}' % (FIRST_KEY, TENSOR, LATER_KEY, TENSOR)],
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fuzzer", type=Path)
    parser.add_argument("targets", nargs="*", help=", ".join(SEEDS))
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    arguments = parser.parse_args()

    def fuzz(name):
        corpus = arguments.fuzzer.parent / "corpus" / name
        corpus.mkdir(parents=True, exist_ok=True)
        for index, seed in enumerate(SEEDS[name]):
            (corpus / f"seed{index}").write_bytes(seed)
        limits = [f"-max_total_time={arguments.seconds}", "-rss_limit_mb=1024", "-timeout=20"]
        done = subprocess.run(
            [arguments.fuzzer, corpus, f"-artifact_prefix={corpus}-", *limits],
            env=os.environ | {"CCNN_FUZZ": name},
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
        )
        lines = done.stderr.splitlines()
        print(f"{name}:", "\n".join(lines[-50:] if done.returncode else lines[-1:]), flush=True)
        return done.returncode

    with ThreadPoolExecutor(arguments.jobs) as pool:
        raise SystemExit(any(list(pool.map(fuzz, arguments.targets or SEEDS))))


if __name__ == "__main__":
    main()
