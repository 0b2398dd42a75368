"""Decoded pixels against Pillow's. CCNN_MORE_IMAGES may name a folder of further whole files."""

import io
import itertools
import os
import shlex
import subprocess
import zlib
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms, ImageOps

from peers import bmp_samples, heif_samples, tiff_samples
from peers import image_samples as samples
from peers import profile_samples as profiles
from peers.image_samples import END, picture, saved
from programs.harness import PROGRAMS, ProgramTest

RGB = picture().convert("RGB")


def in_srgb(image, icc):
    colours = image.convert(
        {b"GRAY": "L", b"RGB ": "RGB", b"CMYK": "CMYK", b"Lab ": "LAB"}[icc[16:20]]
    )
    srgb = ImageCms.createProfile("sRGB")
    flags = ImageCms.Flags.NOOPTIMIZE if colours.mode in ("L", "LAB") else ImageCms.Flags.NONE
    rgb = ImageCms.profileToProfile(colours, io.BytesIO(icc), srgb, outputMode="RGB", flags=flags)
    return np.dstack([rgb, image.convert("RGBA").getchannel("A")]).astype(int)


def pillows(file):
    """Upright sRGB, with alpha."""
    with Image.open(io.BytesIO(file)) as stored:
        image = ImageOps.exif_transpose(stored)
    if icc := image.info.get("icc_profile"):
        return in_srgb(image, icc)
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
    """What holds with the optional libraries and without them."""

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

    def check_pixels(self, files, originals=None, **options):
        expected = {name: pillows(file) for name, file in (originals or files).items()}
        self.check_pictures(files, expected, **options)

    def check_pictures(self, files, pictures, levels=2):
        for name, found in self.decode(files).items():
            with self.subTest(name):
                self.assertNotIsInstance(found, str)
                expected = np.atleast_3d(pictures[name]).astype(float)
                self.assertEqual(found.shape[:2], expected.shape[:2])
                errors = abs(over_white(found) - over_white(expected))
                self.assertLessEqual(errors.max(), levels)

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
                if not (name.endswith("png") and len(file) * tenth // 10 >= len(file) - 12)
            }
        )

    def test_a_png_may_lack_its_last_chunk_and_nothing_more(self):
        whole = dict(samples.pngs())
        for lost in (1, 4, 8, 11, 12):
            self.check_pixels({name: file[:-lost] for name, file in whole.items()}, whole)
        self.check_not_decoded({name: file[:-13] for name, file in whole.items()})
        noise = saved(Image.fromarray(self.random.integers(0, 256, (300, 300), np.uint8)), "PNG")
        self.check_not_decoded({"half.png": noise[: noise.rindex(b"IDAT") - 4]})

    def test_a_bmp_whose_runs_end_in_zeros_is_refused(self):
        files = {name: file for name, file in bmp_samples.bmps() if "runs" in name}
        self.check_not_decoded({name: file[:-99] + bytes(99) for name, file in files.items()})

    def test_the_canvas_around_a_gifs_first_frame_is_clear(self):
        image = RGB.convert("P")
        file = bytearray(saved(image, "GIF", transparency=image.getpixel((3, 3))))
        file[6], file[8], file[11] = 50, 40, 5  # The canvas, and its colour.
        self.check_pixels({"small.gif": bytes(file)})

    def test_a_tga_whose_palette_starts_late_is_refused(self):
        file = bytearray(saved(RGB.convert("P"), "TGA"))
        file[3] = 4
        self.check_not_decoded({"late.tga": bytes(file)}, "palette")

    def deep_files(self, name, levels):
        """The same 16-bit samples in each format."""
        height, width, channels = levels.shape
        files = {f"{name}.png": samples.png(levels, (0, 4, 2, 6)[channels - 1], 16)}
        if channels % 2 == 1:
            header = f"P{5 + channels // 2} {width} {height} 65535\n".encode()
            files[f"{name}.pnm"] = header + samples.packed(levels, 16)
        if self.program == "decode":
            alpha = None if channels % 2 else 2
            files[f"{name}.tif"] = samples.tiff(levels, 1 + channels // 3, alpha)
        return files

    def check_deep(self, levels, expected):
        files = self.deep_files("deep", levels)
        self.check_pictures(files, dict.fromkeys(files, expected))

    def test_the_frames_of_a_camera_with_fewer_than_16_bits_keep_their_brightness(self):
        for bits, channels, exposure in itertools.product(
            (8, 10, 12, 14, 16), ([0], [0, 3], [0, 1, 2], [0, 1, 2, 3]), (1.0, 0.55, 0.3)
        ):
            light = np.asarray(picture())[..., channels] * exposure
            light += self.random.uniform(-1, 0, light.shape) * (light > 1)
            levels = (light / 255 * (2**bits - 1)).round().astype(int)
            with self.subTest(bits=bits, channels=channels, exposure=exposure):
                self.check_deep(levels, light)

    def test_dead_pixels_and_opaque_alpha_do_not_count_as_bits_in_use(self):
        light = np.asarray(RGB).astype(int)
        levels = light * 16
        levels[3, 5], light[3, 5] = 65535, 255
        self.check_deep(levels, light)
        self.check_deep(np.dstack([levels, np.full(light.shape[:2], 65535)]), light)

    def test_a_dark_frame_stays_dark_where_the_file_shows_its_scale(self):
        dark = self.random.integers(0, 800, (9, 11, 1))
        self.check_deep(dark // 16 * 257, dark // 16)
        self.check_deep(dark * 16, dark / 16)
        self.check_deep(dark * 0 + 255, dark * 0)
        files = {
            "stated.png": samples.png(dark, 0, 16, more_chunks=[b"sBIT\x0c"]),
            "scaled.png": samples.png(dark * 65535 // 4095, 0, 16, more_chunks=[b"sBIT\x0c"]),
            "stated.pgm": b"P5 11 9 4095\n" + samples.packed(dark, 16),
        }
        developed = Image.fromarray((dark[..., 0] * 65535 // 4095).astype(np.uint16))
        files["profile.png"] = saved(developed, "PNG", icc_profile=profiles.PLAIN["grey"])
        if self.program == "decode":
            files["packed.tif"] = samples.tiff(dark, 1, depth=12)
            maximum = [(281, "H", 1, 4095)]
            files["stated.tif"] = tiff_samples.written(dark[..., 0].astype("u2"), extratags=maximum)
        self.check_pictures(files, dict.fromkeys(files, dark / 16))

    def test_a_profile_that_is_srgb_or_is_for_other_channels_changes_nothing(self):
        files = dict(profiles.embedded(["JPEG", "PNG"], profiles.PLAIN))
        self.check_pixels(files)
        strays = {"ink": profiles.ink_profile(), "grey": profiles.OTHERS["grey"], "text": b"no"}
        files = {f"{name}.png": saved(RGB, "PNG", icc_profile=icc) for name, icc in strays.items()}
        self.check_pictures(files, dict.fromkeys(files, np.asarray(RGB)), levels=0)

    def test_shapes_on_a_transparent_ground_show_whatever_their_colour(self):
        def drawing(fill, edge=None, second=None):
            pixels = np.zeros((24, 24, 4), np.uint8)
            pixels[..., :3] = self.random.integers(0, 256, (24, 24, 3))  # None of it shows.
            pixels[2:22, 2:11] = [fill if edge is None else edge] * 3 + [255]
            pixels[3:21, 3:10] = [fill] * 3 + [255]
            if second is not None:
                pixels[2:22, 13:22] = [second] * 3 + [255]
            return pixels

        faint = drawing(255)
        faint[..., 3] //= 3
        for name, (pixels, ground) in {
            "white": (drawing(255), 0),
            "pale": (drawing(240), 0),
            "faint": (faint, 0),
            "black": (drawing(0), 255),
            "grey": (drawing(200), 255),
            "outlined": (drawing(255, edge=0), 255),
            "fringed": (drawing(90, edge=255), 255),
            "both": (drawing(255, second=0), 128),
        }.items():
            image = Image.fromarray(pixels)
            expected = Image.alpha_composite(Image.new("RGBA", (24, 24), (ground,) * 3), image)
            files = {"rgba.png": saved(image, "PNG"), "la.png": saved(image.convert("LA"), "PNG")}
            for found in self.decode(files, 24).values():
                self.assertLessEqual(abs(found - np.asarray(expected)[..., :3]).max(), 1, name)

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
        files = {"it's.jxl": b"\xff\x0a" + bytes(99), "raw.dng": saved(RGB, "TIFF")}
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
    kinds = samples.pngs(), samples.jpegs(), samples.pnms(), samples.bitmaps(), bmp_samples.bmps()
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
        ends = [
            at
            for at in range(file.index(b"\xff\xda"), len(file))
            if file[at : at + 2] == b"\xff\xc4"
        ]
        files = {f"{at}-{len(end)}.jpg": file[:at] + end for at in ends for end in (b"", END)}
        self.check_not_decoded(files, "cut short")

    def test_every_layout_of_tiff_gives_its_samples(self):
        for kind, levels in (
            (tiff_samples.variants, 1.5),
            (tiff_samples.large_tiles, 0),
            (tiff_samples.subsampled_tiles, 2),
        ):
            made = list(kind())
            files = {name: file for name, file, _ in made}
            self.check_pictures(files, {name: rgba for name, _, rgba in made}, levels)

    def test_a_tiff_whose_bands_make_no_one_picture_is_refused(self):
        files = {
            f"{count}.tif": tiff_samples.written(
                np.zeros((9, 9, count), np.uint8),
                photometric="minisblack",
                planarconfig="contig",
                extrasamples=["unspecified"] * (count - 1),
            )
            for count in (2, 4, 5, 13)
        }
        self.check_not_decoded(files, "bands")

    def test_a_profile_is_applied_in_every_format(self):
        self.check_pixels(dict(profiles.embedded(profiles.MODES, profiles.OTHERS)))
        inks = profiles.embedded(profiles.MODES, {"ink": profiles.ink_profile()})
        self.check_pixels(dict(inks), levels=10)  # Versions of Little CMS differ in their tables.
        grey = {
            "grey.avif": heif_samples.coded(
                RGB.convert("L"), "AVIF", icc_profile=profiles.OTHERS["grey"]
            )
        }
        self.check_pixels(grey)
        parts = saved(
            RGB, "JPEG", icc_profile=profiles.rgb_profile(profiles.P3, profiles.tabled(30000))
        )
        self.check_pixels({"parts.jpg": parts})
        image = RGB.convert("P")
        files = profiles.embedded_by_hand(image, profiles.DISPLAY_P3)
        self.check_pictures(files, dict.fromkeys(files, in_srgb(image, profiles.DISPLAY_P3)))

    def test_a_photo_in_a_wider_gamut_is_its_srgb_twin(self):
        for gamut, power in itertools.product((profiles.P3, profiles.PROPHOTO), (1, 1.8)):
            levels = (profiles.in_gamut(RGB, gamut) ** (1 / power) * 65535).round()
            icc = profiles.rgb_profile(gamut, profiles.gamma(power))
            files = {
                "wide.tif": tiff_samples.written(levels.astype("u2"), iccprofile=icc),
                "wide.png": samples.png(levels, 2, 16, 0, [b"iCCPwide\0\0" + zlib.compress(icc)]),
            }
            self.check_pictures(files, dict.fromkeys(files, np.asarray(RGB)), levels=1)
        for code, gamut in ((9, profiles.BT2020), (12, profiles.P3)):
            levels = (profiles.in_gamut(RGB, gamut) * 65535).round()
            file = samples.png(levels, 2, 16, 0, [b"cICP" + bytes([code, 8, 0, 1])])
            self.check_pictures({"coded.png": file}, {"coded.png": np.asarray(RGB)}, levels=1)

    def test_a_damaged_profile_and_an_hdr_curve_are_refused(self):
        cut = {"cut": profiles.DISPLAY_P3[:200]}
        self.check_not_decoded(dict(profiles.embedded(profiles.MODES, cut)), "profile is damaged")
        hdr = {
            f"{curve}.heic": heif_samples.deep("RGB", 10, transfer_characteristics=curve)
            for curve in (16, 18)
        }
        self.check_not_decoded(hdr, "HDR")

    def test_heic_and_avif_give_pillows_upright_pixels_and_are_refused_when_cut(self):
        files = dict(heif_samples.heifs())
        self.check_pixels(files, levels=6)
        coded = {name: file for name, file in files.items() if name[0].isdigit()}
        self.check_pictures(coded, dict.fromkeys(coded, heif_samples.smooth()), levels=12)
        del files["frames.avif"], files["second.heic"]  # They end in pixels that are not read.
        self.check_not_decoded({name: file[: len(file) * 4 // 5] for name, file in files.items()})

    def test_a_telephones_heic_is_converted_to_srgb(self):
        image, exif = heif_samples.smooth(), Image.Exif()
        exif[0x112] = 6
        p3 = {"icc_profile": profiles.DISPLAY_P3, "exif": exif.tobytes(), "chroma": 444}
        files = {
            "tiles.heic": heif_samples.coded(image, tile_size=64, **p3),
            "photo.avif": heif_samples.coded(image, "AVIF", subsampling="4:4:4", **p3),
        }
        self.check_pixels(files, levels=10)  # At the edge of the gamut, one level becomes several.
        plain = heif_samples.coded(heif_samples.smooth("RGBA"), thumbnails=[64], **p3)
        shared = heif_samples.with_shared_references(plain)
        self.check_pixels({"shared.heic": shared}, {"shared.heic": plain}, levels=6)
        file = heif_samples.coded(image, color_primaries=12, chroma=444, tile_size=64)
        expected = in_srgb(Image.open(io.BytesIO(file)), profiles.DISPLAY_P3)
        self.check_pictures({"coded.heic": file}, {"coded.heic": expected})

    def test_a_tiff_with_no_fixed_range_is_refused(self):
        self.check_not_decoded(
            {f"{mode}.tif": saved(RGB.convert(mode), "TIFF") for mode in "IF"}, "range"
        )


class WithNothingOptional(Decoding, ProgramTest):
    program = "decode_minimal"

    def whole_files(self):
        return common_files()

    def test_jpeg_and_png_give_the_same_pixels_as_with_every_library(self):
        files = common_files() | {name: both[0] for name, both in untidy_jpegs().items()}
        ours = self.decode(files)
        self.program = "decode"
        for name, pixels in self.decode(files).items():
            np.testing.assert_array_equal(ours[name], pixels, name)

    def test_its_features_are_cached_apart_from_those_of_a_build_with_more(self):
        keys = [self.shell(PROGRAMS / name, "8") for name in ("decode", "decode", self.program)]
        self.assertEqual(keys[0], keys[1])
        self.assertNotEqual(keys[0], keys[2])

    def test_files_name_the_library_that_they_need(self):
        self.check_not_decoded({"a.webp": saved(RGB, "WEBP")}, "libwebp")
        self.check_not_decoded({"a.tif": saved(RGB, "TIFF")}, "libtiff")
        self.check_not_decoded({"a.heic": heif_samples.coded(RGB)}, "libheif")
        files = dict(profiles.embedded(["JPEG", "PNG"], profiles.OTHERS))
        files |= profiles.embedded_by_hand(RGB.convert("P"), profiles.DISPLAY_P3)
        self.check_not_decoded(files, "liblcms2")
        inks = profiles.embedded(["JPEG"], {"ink": profiles.ink_profile()})
        self.check_not_decoded(dict(inks), "liblcms2")
