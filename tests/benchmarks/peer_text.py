"""The usual scikit-learn script for a text column: python peer_text.py TABLE.csv COLUMN OUTPUT.csv"""

import sys

import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

rows, column = pd.read_csv(sys.argv[1]), sys.argv[2]
known, asked = rows[rows["label"].notna()], rows[rows["label"].isna()]
words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
model = make_pipeline(make_union(words, characters), LinearSVC(C=0.5)).fit(known[column].fillna(""), known["label"])
asked[["id"]].assign(prediction=model.predict(asked[column].fillna(""))).to_csv(sys.argv[3], index=False)
