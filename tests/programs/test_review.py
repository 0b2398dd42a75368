"""predictions.csv and report.html."""

import ast
import base64
import csv
import io
import os
from collections import Counter
from html.parser import HTMLParser

from PIL import Image

from programs.harness import PhotoTest

NAMES = ("<img src=x onerror=alert(1)>&amp;", '=1+"2",\'')


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.texts, self.pictures, self.attributes = [], [], set()
        self.feed(html.decode())

    def handle_data(self, data):
        self.texts.append(data.strip())

    def handle_starttag(self, tag, attributes):
        self.attributes |= {name for name, _ in attributes}
        if tag == "img":
            kind, coded = dict(attributes)["src"].split(",")
            assert kind == "data:image/jpeg;base64"
            self.pictures.append(Image.open(io.BytesIO(base64.b64decode(coded, validate=True))))


class Review(PhotoTest):
    def rows(self, folder):
        return list(csv.DictReader(io.StringIO(self.read(f"{folder}/predictions.csv").decode())))

    def test_the_files_agree_with_predict_and_names_stay_text(self):
        with (self.folder / "odd.csv").open("w") as file:
            csv.writer(file).writerows(
                [("path", "label", "split", "view")]
                + [
                    (photo, NAMES[i % 2 if i < 36 else 0], "test" if i >= 28 else "train", i % 3)
                    for i, photo in enumerate(self.photos)
                ]
            )
        report = self.report("ccnn_identify --data odd.csv --steps 60 --batch 16 --out run")
        rows, page = self.rows("run"), Page(self.read("run/report.html"))
        found = self.report("predict run/model.safetensors run/predictions.csv")["predictions"]
        self.assertEqual(len(rows), 12)
        for row, one in zip(rows, found, strict=True):
            self.assertEqual(row["predicted"].removeprefix("'"), one["label"])
            self.assertNotEqual(row["predicted"][0], "=")
            self.assertAlmostEqual(float(row["score"]), one["score"], 4)
            self.assertEqual([int(row["leaf"])], one["route"])
        wrong = sum(row["correct"] == "0" for row in rows)
        self.assertTrue(wrong > 0)
        self.assertAlmostEqual(1 - wrong / 12, report["accuracy"])

        self.assertFalse(page.attributes & {"onerror", "href"})
        self.assertEqual(len(page.pictures), wrong + 12)
        self.assertEqual(page.pictures[0].size, (32, 32))
        confusions = Counter((row["label"], row["predicted"]) for row in rows)
        for labels, count in confusions.items():
            truth, guess = (label.removeprefix("'") for label in labels)
            self.assertIn(f"{truth} as {guess}: {count}", page.texts)
        table = page.texts[page.texts.index("View") : page.texts.index("The images in each leaf")]
        counts = Counter((row["view"], row["leaf"]) for row in rows)
        leaves = sorted({row["leaf"] for row in rows})
        expected = [x for view in "012" for x in (view, *(str(counts[view, n]) for n in leaves))]
        self.assertEqual([cell for cell in table if cell.isdigit()], expected)

    def test_every_text_is_utf8_and_reads_back_whatever_the_names(self):
        classes = [b"caf\xe9", b"\xed\xa0\x80 \xc0\xaf \xf4\x90\x80\x80 \xe2\x82 \xe2\x82\xac"]
        for old, new in enumerate(classes):
            folder = self.folder / "photos" / os.fsdecode(new)
            for photo in list((self.folder / f"photos/{old}").rename(folder).iterdir()):
                photo.rename(folder / (os.fsdecode(b"\xfc") + photo.name))
        self.report("ccnn_identify --data photos --size 20 --steps 2 --out run")
        texts = {
            name: self.read(f"run/{name}").decode()
            for name in ("report.html", "report.json", "loss.svg", "split.csv", "predictions.csv")
        }
        for name in classes:
            self.assertIn(name.decode(errors="backslashreplace"), texts["report.html"])
        self.assertEqual({ast.literal_eval(row["label"]) for row in self.rows("run")}, set(classes))
        for name, count in (("split", 40), ("predictions", len(self.rows("run")))):
            done = self.call(f"predict run/model.safetensors run/{name}.csv")
            self.assertEqual(done.stdout.count(r"/\xfc"), count, done.stderr)

    def test_pairs_of_all_folds_are_listed_and_shown_side_by_side(self):
        self.write_pairs()
        report = self.report("ccnn_verify --data pairs.csv --folds 2 --steps 2 --out run")
        self.assertEqual(len(self.rows("run")), report["test_images"])
        self.assertEqual(Page(self.read("run/report.html")).pictures[0].size, (64, 32))
