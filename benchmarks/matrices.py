"""Term-document matrices for the benchmarks of the numeric core."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

import clsi
from benchmarks.corpora import Judged, full_text, read_paragraphs
from clsi_server.text import Analyser, latent, split_texts

Sparse = sparse.csr_array


def count_terms(texts: Sequence[str]) -> Sparse:
    """(texts, terms) counts of the service's English terms: stems, without stop words."""
    split = split_texts(texts)
    terms, term_of_word = np.unique(Analyser("english").terms(split.words.tolist()), return_inverse=True)
    entries = np.ones(len(split.tokens), np.float32), term_of_word[split.tokens], np.array(split.offsets)
    counts = Sparse(entries, shape=(len(texts), len(terms)))
    counts.sum_duplicates()
    return counts[:, latent(terms.tolist())]


def count_judged(judged: Judged, title_weight: int = 1) -> tuple[Sparse, Sparse]:
    """The counts of the documents, and of the queries over the same terms."""
    texts = [f"{document['title']} " * title_weight + document["text"] for document in judged.documents]
    counts = count_terms([*texts, *judged.queries.values()])
    return counts[: len(texts)], counts[len(texts) :]


def weigh(documents: Sparse, queries: Sparse, scheme: str, min_df: int | None = None) -> tuple[Sparse, Sparse]:
    """Both matrices over the selected terms, weighted as the documents decide."""
    kept = clsi.select_terms(documents, min_df)
    documents, queries = documents[:, kept], queries[:, kept]
    weighting = clsi.fit_weighting(documents, scheme)
    for start, stop in zip(queries.indptr[:-1], queries.indptr[1:], strict=True):
        queries.data[start:stop] = weighting.query(queries.indices[start:stop], queries.data[start:stop])
    return weighting.documents(documents), queries


def count_words(texts: Sequence[str]) -> sparse.csr_matrix:
    """What a scikit-learn user would count: words, without English stop words."""
    return CountVectorizer(stop_words="english", dtype=np.float32).fit_transform(texts)


def read_texts(folder: Path, count: int | None = None) -> list[str]:
    """The texts of a folder of paragraphs, or of a folder in BEIR layout."""
    return [full_text(document) for document in read_paragraphs(folder, count)]


def tfidf(counts: sparse.csr_matrix) -> sparse.csr_matrix:
    """`TfidfVectorizer(min_df=2)`'s matrix for these counts, in float32."""
    return TfidfTransformer().fit_transform(counts[:, counts.getnnz(axis=0) >= 2])


def energy_share(X: sparse.csr_matrix | Sparse, Q: np.ndarray) -> float:
    """‖QᵀA‖² / ‖A‖², computed by scipy so that it is no method's own claim."""
    if not np.allclose(Q.T @ Q, np.eye(Q.shape[1]), atol=1e-3):
        raise ValueError("the basis is not orthonormal, so its energy would mean nothing")
    Y = X @ np.ascontiguousarray(Q, np.float32)
    return float(np.einsum("ij,ij->", Y, Y, dtype=np.float64) / np.square(X.data, dtype=np.float64).sum())
