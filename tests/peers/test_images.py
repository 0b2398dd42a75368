"""Decoded pixels against Pillow's. CCNN_MORE_IMAGES may name a folder of further whole files."""

import io
import os
import shlex
import subprocess
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from peers import image_samples as samples
from peers.image_samples import END, picture, saved
from programs.harness import PROGRAMS, ProgramTest

RGB = picture().convert("RGB")


def pillows(file):
    """Upright RGBA."""
    with Image.open(io.BytesIO(file)) as stored:
        image = ImageOps.exif_transpose(stored)
    if not image.mode.startswith("I"):
        return np.asarray(image.convert("RGBA")).astype(int)
    grey = np.asarray(image).astype(int)
    alpha = 65535 * (grey != image.info.get("transparency", -1))
    return np.dstack([grey, grey, grey, alpha]) / 257


def over_white(pixels):
    if pixels.shape[2] % 2 == 1:
        return pixels
    return 255 - (255 - pixels[..., :-1]) * (pixels[..., -1:] / 255)


class Decoding:
    """What holds with the reference decoders, and with stb_image alone."""

    def decode(self, files, size=0):
        """The pixels or the error of each file, by name."""
        for name, file in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_bytes(file)
        command = [PROGRAMS / self.program, str(size), *files]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, check=True)
        self.assertEqual(done.stderr, b"")
        output, found = io.BytesIO(done.stdout), {}
        for name in files:
            found[name] = line = output.readline().decode()
            if not line.startswith("error"):
                shape = [int(extent) for extent in line.strip("()\n").split(",")]
                pixels = np.frombuffer(output.read(int(np.prod(shape))), np.uint8)
                found[name] = pixels.reshape(shape).astype(int)
        return found

    def check_pixels(self, files, originals=None):
        for name, found in self.decode(files).items():
            with self.subTest(name):
                self.assertNotIsInstance(found, str)
                expected = pillows((originals or files)[name])
                self.assertEqual(found.shape[:2], expected.shape[:2])
                errors = abs(over_white(found) - over_white(expected))
                if self.program == "decode_with_stb" and name.endswith(("jpg", "jpeg")):
                    self.assertLess(errors.mean(), 1)  # It upsamples colour in its own way.
                else:
                    self.assertLessEqual(errors.max(), 2)

    def check_not_decoded(self, files, *parts):
        for name, found in self.decode(files).items():
            with self.subTest(name):
                self.assertIsInstance(found, str)
                for part in (name, *parts):
                    self.assertIn(part, found)

    def test_every_kind_of_file_gives_pillows_upright_pixels(self):
        self.check_pixels(self.whole_files())

    def test_every_kind_of_file_is_refused_when_cut_at_any_tenth(self):
        self.check_not_decoded(
            {
                f"{tenth}-{name}": file[: len(file) * tenth // 10]
                for name, file in self.whole_files().items()
                for tenth in range(10)
            }
        )

    def test_a_cut_jpeg_is_refused_although_it_ends_in_an_end_marker_or_zeros(self):
        files = {}
        for name, file in samples.jpegs():
            first, last = file.index(b"\xff\xda"), file.rindex(b"\xff\xda")
            files[f"empty-{name}"] = file[:first] + END
            files[f"half-{name}"] = file[: (last + len(file)) // 2] + END
            files[f"zeros-{name}"] = file[: (last + len(file)) // 2] + bytes(4 * len(file))
            if "restarts" in name:
                files[f"rows-{name}"] = file[: file.index(b"\xff\xd0", first)] + END
        self.check_not_decoded(files)

    def test_a_pnm_that_contradicts_itself_is_refused(self):
        self.check_not_decoded(
            {"zero.pgm": b"P5 1 1 0\n\0", "over.pgm": b"P2 1 1 9\n10\n"}, "maximum"
        )

    def test_sixteen_bits_are_scaled_and_a_windows_line_end_shifts_nothing(self):
        found = self.decode({"high.pgm": b"P5 1 1 65535\n\xff\0", "dos.ppm": b"P6 1 1 255\r\nabc"})
        self.assertEqual([one.ravel().tolist() for one in found.values()], [[254], [97, 98, 99]])

    def test_formats_that_we_lack_are_refused_with_a_command(self):
        files = {
            "it's.heic": b"\0\0\0\x18ftypheic" + bytes(99),
            "renamed.jpg": b"\0\0\0\x18ftypavif",
            "raw.dng": saved(RGB, "TIFF"),
        }
        for name, error in self.decode(files).items():
            command = error[error.index("mogrify") : error.rindex(",")]
            self.assertEqual(
                shlex.split(command),
                ["mogrify", "-format", "jpg", str(self.folder.resolve() / name)],
            )

    def test_a_drawing_on_a_transparent_ground_is_laid_over_white(self):
        drawing = np.zeros((4, 4, 4), np.uint8)
        blank = saved(Image.fromarray(drawing), "PNG")
        drawing[:2, :, 3] = [255, 255, 51, 51]
        found = self.decode(
            {"drawing.png": saved(Image.fromarray(drawing), "PNG"), "blank.png": blank}, 4
        )
        self.assertEqual(found["drawing.png"][1:3, :, 0].tolist(), [[0, 0, 204, 204], [255] * 4])
        self.assertEqual(found["blank.png"].min(), 255)

    def test_a_models_input_is_the_upright_centre_at_any_scale_of_decoding(self):
        large = picture(403, 301).convert("RGB")
        files = dict(samples.turned(["JPEG"], large))
        for size in (16, 32, 64, 128):  # An eighth, a quarter, a half, and all.
            for name, found in self.decode(files, size).items():
                whole = Image.fromarray(pillows(files[name])[..., :3].astype(np.uint8))
                errors = abs(
                    found - np.asarray(ImageOps.fit(whole, (size, size), Image.Resampling.BILINEAR))
                )
                self.assertLess(errors.mean(), 0.7, (name, size))

    def test_aircraft_lose_their_banner_and_other_photos_do_not(self):
        photo = np.full((180, 200), 200, np.uint8)
        photo[160:] = 0
        file = saved(Image.fromarray(photo), "JPEG")
        self.decode({"data/images_variant_test.txt": b"1 A320\n"})
        files = {"data/images/1.jpg": file, "data/mine/1.jpg": file}
        self.assertEqual([len(one) for one in self.decode(files).values()], [160, 180])
        self.assertEqual([one.min() > 195 for one in self.decode(files, 8).values()], [True, False])


def common_files():
    kinds = samples.pngs(), samples.jpegs(), samples.pnms(), samples.bitmaps()
    return {
        name: file for kind in (*kinds, samples.turned(["JPEG", "PNG"], RGB)) for name, file in kind
    }


def untidy_jpegs():
    """Each with the tidy file that it must equal."""
    plain, restarts = saved(RGB, "JPEG"), saved(RGB, "JPEG", restart_marker_rows=1)
    return {
        "stray.jpg": (plain[:-2] + b"stray bytes" + END, plain),
        "padded.jpg": (restarts.replace(b"\xff\xd0", bytes(16) + b"\xff\xd0"), restarts),
        "gap.jpg": (plain.replace(b"\xff\xc0", b"gap\xff\xc0"), plain),
        "trailer.jpg": (plain[:-2] + b"a camera's trailer", plain),
        "second.jpg": (plain + restarts, plain),
        "comment.jpg": (plain[:-2] + b"\xff\xfe\0\4hi" + END, plain),
        "webcam.jpg": (samples.without_huffman_tables(plain), plain),
    }


class WithReferenceDecoders(Decoding, ProgramTest):
    program = "decode"

    def whole_files(self):
        kinds = samples.webps(), samples.tiffs(), samples.turned(["WEBP", "TIFF"], RGB)
        files = common_files() | {name: file for kind in kinds for name, file in kind}
        if more := os.environ.get("CCNN_MORE_IMAGES"):
            paths = (path for path in Path(more).rglob("*") if path.suffix in (".png", ".jpg"))
            files |= {path.name: path.read_bytes() for path in paths}
        return files

    def test_untidy_jpegs_give_the_picture(self):
        files = untidy_jpegs()
        self.check_pixels(*({name: both[i] for name, both in files.items()} for i in (0, 1)))

    def test_arithmetic_coding_gives_the_picture_and_is_refused_when_cut(self):
        plain = saved(RGB, "JPEG")
        coded = subprocess.run(
            ["jpegtran", "-arithmetic"], input=plain, capture_output=True, check=True
        ).stdout
        self.check_pixels({"coded.jpg": coded}, {"coded.jpg": plain})
        self.check_not_decoded({f"{n}.jpg": coded[: len(coded) * n // 10] for n in range(10)})

    def test_a_progressive_jpeg_that_ends_between_two_scans_is_refused(self):
        file = saved(RGB, "JPEG", progressive=True)
        self.check_not_decoded({"blurred.jpg": file[: file.rindex(b"\xff\xc4")]}, "cut short")

    def test_a_tiff_with_no_fixed_range_is_refused(self):
        self.check_not_decoded(
            {f"{mode}.tif": saved(RGB.convert(mode), "TIFF") for mode in "IF"}, "range"
        )


class WithStbAlone(Decoding, ProgramTest):
    program = "decode_with_stb"

    def whole_files(self):
        return common_files()

    def test_untidy_jpegs_give_the_picture_or_are_refused(self):
        files = untidy_jpegs()
        refused = {name: files.pop(name)[0] for name in ("padded.jpg", "trailer.jpg", "webcam.jpg")}
        self.check_not_decoded(refused)
        self.check_pixels(*({name: both[i] for name, both in files.items()} for i in (0, 1)))

    def test_its_features_are_cached_apart_from_those_of_the_reference_decoders(self):
        keys = [self.shell(PROGRAMS / name, "8") for name in ("decode", "decode", self.program)]
        self.assertEqual(keys[0], keys[1])
        self.assertNotEqual(keys[0], keys[2])

    def test_webp_and_tiff_name_the_library_that_they_need(self):
        self.check_not_decoded({"a.webp": saved(RGB, "WEBP")}, "libwebp")
        self.check_not_decoded({"a.tif": saved(RGB, "TIFF")}, "libtiff")
