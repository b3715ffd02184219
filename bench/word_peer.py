"""What an expert does with text in Python: LightGBM on word counts and a stacked ridge score."""

from pathlib import Path

import numpy as np

from bench.tables import Table

# A text column with more distinct values than this share of the rows is also read as words.
LEAST_DISTINCT_SHARE = 0.1


def stacked_rmse(file: Path, table: Table) -> float:
    """One fit is stopped early on a fifth of the rows, and repeated on them all."""
    import lightgbm
    import pandas as pd
    from scipy import sparse
    from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
    from sklearn.linear_model import Ridge
    from sklearn.model_selection import cross_val_predict

    texts = [name for name, kind in table.types.items() if kind == "text"]
    frame = pd.read_csv(file, dtype=dict.fromkeys(texts, str))
    trains = ~frame.pop("is_test").isin([True, "t"]).to_numpy()
    label = frame.pop(table.label).to_numpy()

    counts = []
    for name in texts:
        values = frame[name].fillna("")
        if values.nunique() > LEAST_DISTINCT_SHARE * len(frame):
            counter = CountVectorizer(ngram_range=(1, 2), min_df=5, dtype=np.float32)
            counts.append(counter.fit(values[trains]).transform(values))
        frame[name] = frame[name].astype("category").cat.codes
    terms = sparse.hstack(counts).tocsr()
    weighted = TfidfTransformer().fit(terms[trains]).transform(terms)
    score = Ridge().fit(weighted[trains], label[trains]).predict(weighted)
    score[trains] = cross_val_predict(Ridge(), weighted[trains], label[trains], cv=5)

    matrix = sparse.hstack([frame.to_numpy(np.float32), score[:, None], terms]).tocsr()
    categorical = [frame.columns.get_loc(name) for name in texts]
    parameters = {"learning_rate": 0.05, "verbose": -1}
    rows = lightgbm.Dataset(matrix[trains], label[trains], categorical_feature=categorical,
 params=parameters)
    held_out = np.arange(trains.sum()) % 5 == 0
    stopped = lightgbm.train(
        parameters,
        rows.subset(np.flatnonzero(~held_out).tolist()),
        3000,
        valid_sets=[rows.subset(np.flatnonzero(held_out).tolist())],
        callbacks=[lightgbm.early_stopping(50, verbose=False)],
    )
    model = lightgbm.train(parameters, rows, stopped.best_iteration)
    return float(np.sqrt(np.mean((model.predict(matrix[~trains]) - label[~trains]) ** 2)))
