"""What each prepared file holds: the copies from which the manual's figures come, as `summary_of` sums them up."""

from public_data.files import Summary

EXPECTED = {
    "banking77": {
        "train.csv.gz": Summary(10003, 77, "c1c8571ac5a14436"),
        "test.csv.gz": Summary(3080, 77, "5c1dcba861b3260b"),
    },
    "phoneme": {
        "train.csv.xz": Summary(3340, 5, "bfb3647deab8244d"),
        "test.csv.xz": Summary(1169, 5, "79f12e8b8d409341"),
    },
    "scop40": {
        "train.csv.gz": Summary(6825, 579, "0061dd300b9380ca"),
        "all.csv.gz": Summary(11206, 1960, "25c82d4fb9ad9152"),
        "test.csv.gz": Summary(2275, 579, "72e8450d3c190e40"),
    },
    "ocr": {
        "all.csv.gz": Summary(52152, 26, "c68cf1ff5664449e"),
    },
    "coil20": {
        "images.tar.gz": Summary(1440, 20, "a9dcf50daa822922"),
    },
    "news20": {
        "train.csv.gz": Summary(11314, 20, "6503ae2dd59d4a4a"),
        "test.csv.gz": Summary(7532, 20, "1fca047a892496b3"),
    },
    "clinc150": {
        "train.csv.gz": Summary(15000, 150, "892247b106a996c4"),
        "oos_test.csv.gz": Summary(1000, 1, "21ef50a209cb7034"),
        "oos_train.csv.gz": Summary(100, 1, "033e7ca46376ab00"),
        "oos_val.csv.gz": Summary(100, 1, "332eebc423988a3d"),
        "test.csv.gz": Summary(4500, 150, "a1d96f46ac9e7104"),
        "val.csv.gz": Summary(3000, 150, "8c5e917a668f51f2"),
    },
    "trec": {
        "train.csv.gz": Summary(5452, 50, "66afd0e7fef77343"),
        "test.csv.gz": Summary(500, 42, "2f3887ca4bda2516"),
    },
    "wordnet": {
        "train.csv.gz": Summary(50559, 5346, "17b697fe504a955a"),
        "LICENSE": Summary(None, None, "7731175a77952e25"),
        "taxonomy.csv.gz": Summary(6017, None, "68142a9d0968cfa7"),
        "test.csv.gz": Summary(12640, 5346, "085054105bdb6ca2"),
    },
    "reuters": {
        "train.csv.gz": Summary(7769, 90, "22644d2330e615a1"),
        "test.csv.gz": Summary(3019, 90, "a9457a1383ae3a84"),
    },
    "bibtex": {
        "train.csv.gz": Summary(4880, 159, "c5596e86c9b46059"),
        "test.csv.gz": Summary(2515, 159, "59f3c7959b9b9421"),
    },
    "emotions": {
        "train.csv.gz": Summary(391, 6, "3e5986d31eb7c0c5"),
        "test.csv.gz": Summary(202, 6, "7d33e0070424dc97"),
    },
    "yeast": {
        "train.csv.gz": Summary(1500, 14, "0a237dd162aaed65"),
        "test.csv.gz": Summary(917, 14, "8fff5a350b567760"),
    },
    "letter": {
        "train.csv.gz": Summary(16000, 26, "077f001f51591fa5"),
        "test.csv.gz": Summary(4000, 26, "5037c303bb2b792c"),
    },
    "vowel": {
        "train.csv.gz": Summary(528, 11, "859c83066b3637fa"),
        "test.csv.gz": Summary(462, 11, "709ab7dddf51756f"),
    },
    "prostate": {
        "all.csv.gz": Summary(97, None, "1999f9340d1a456e"),
    },
    "isolet1": {
        "all.csv.xz": Summary(1560, 26, "e356d3cb48165d00"),
    },
}
