"""What an expert does with text in Python: LightGBM on word counts and a stacked ridge score."""

import time
from pathlib import Path

import numpy as np

from bench.tables import Table

# A text column with more distinct values than this share of the rows is read as words.
LEAST_DISTINCT_SHARE = 0.1


def run(file: Path, table: Table) -> tuple[float, float]:
    """The test rows' RMSE and the CPU seconds. One fit stops early, and is repeated on all rows."""
    import lightgbm
    import pandas as pd
    from scipy import sparse
    from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
    from sklearn.linear_model import Ridge
    from sklearn.model_selection import cross_val_predict

    started = time.thread_time()
    texts = [name for name, kind in table.types.items() if kind == "text"]
    frame = pd.read_csv(file, dtype=dict.fromkeys(texts, str))
    trains = ~frame.pop("is_test").isin([True, "t"]).to_numpy()
    label = frame.pop(table.label).to_numpy()

    counts = []
    for name in texts:
        if frame[name].nunique() > LEAST_DISTINCT_SHARE * len(frame):
            values = frame.pop(name).fillna("")
            counter = CountVectorizer(ngram_range=(1, 2), min_df=5, dtype=np.float32)
            counts.append(counter.fit(values[trains]).transform(values))
        else:
            frame[name] = frame[name].astype("category").cat.codes
    terms = sparse.hstack(counts).tocsr()
    weighted = TfidfTransformer().fit(terms[trains]).transform(terms)
    score = Ridge().fit(weighted[trains], label[trains]).predict(weighted)
    score[trains] = cross_val_predict(Ridge(), weighted[trains], label[trains], cv=5)

    matrix = sparse.hstack([frame.to_numpy(np.float32), score[:, None], terms]).tocsr()
    categorical = [frame.columns.get_loc(name) for name in texts if name in frame]
    parameters = {"learning_rate": 0.03, "colsample_bytree": 0.5, "verbose": -1, "num_threads": 1}
    rows = lightgbm.Dataset(
        matrix[trains], label[trains], categorical_feature=categorical, params=parameters
    )
    held_out = np.arange(trains.sum()) % 5 == 0
    stopped = lightgbm.train(
        parameters,
        rows.subset(np.flatnonzero(~held_out).tolist()),
        3000,
        valid_sets=[rows.subset(np.flatnonzero(held_out).tolist())],
        callbacks=[lightgbm.early_stopping(100, verbose=False)],
    )
    model = lightgbm.train(parameters, rows, stopped.best_iteration)
    seconds = time.thread_time() - started
    errors = model.predict(matrix[~trains]) - label[~trains]
    return float(np.sqrt(np.mean(errors**2))), seconds
