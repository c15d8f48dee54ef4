"""The private parts of numba, scipy and scikit-learn that we use. If one fails, keep the cap in pyproject.toml."""

import inspect

import numba
import numpy as np
import pytest
from numba.core.caching import IndexDataCacheFile
from scipy import sparse

from clsi.arrays import from_arrays
from clsi.estimator import CLSI
from clsi.kernels.compiled import inlined, kernel
from clsi.kernels.primitives import bits_above, count_bits, lowest_bit, read_only


def test_scikit_learn_checks_the_estimators_parameters():
    with pytest.raises(ValueError, match="The 'n_components' parameter of CLSI must be an int in the range"):
        CLSI(n_components=0).fit(np.eye(2))


def test_a_matrix_from_arrays_has_the_state_that_scipys_constructor_gives():
    made = sparse.csr_array(np.array([[0, 1, 2], [3, 0, 0]], np.float32))
    expected = sparse.csr_array((made.data, made.indices, made.indptr), shape=made.shape)

    found = from_arrays(made.data, made.indices, made.indptr, 3)

    np.testing.assert_equal(vars(found), vars(expected))


@pytest.mark.parametrize(
    ("method", "parameters"),
    [
        ("__init__", ["cache_path", "filename_base", "source_stamp"]),
        ("save", ["key", "data"]),
        ("load", ["key"]),
        ("_load_index", []),
        ("_load_data", ["name"]),
        ("_data_path", ["name"]),
        ("_open_for_write", ["filepath"]),
    ],
)
def test_numbas_cache_files_have_the_methods_that_we_override_or_call(method, parameters):
    assert list(inspect.signature(getattr(IndexDataCacheFile, method)).parameters) == ["self", *parameters]


def identity(value):
    return value


def test_numba_keeps_its_cache_files_in_the_attribute_that_we_replace():
    theirs, ours = numba.njit(cache=True)(identity)._cache, kernel(from_arrays)._cache

    assert type(theirs._cache_file) is IndexDataCacheFile
    assert vars(ours).keys() == vars(theirs).keys()
    assert {"_index_path", "_source_stamp", "_version"} <= vars(ours._cache_file).keys()


def test_a_function_is_compiled_once_whatever_constants_it_is_passed():
    step = inlined(identity)

    assert numba.njit(lambda: step(1) + step(2))() == 3
    assert step.signatures == [(numba.int64,)]


def test_the_intrinsics_compile_and_agree_with_python():
    @numba.njit
    def run(values):
        bits = bits_above(values, 0, 0)
        return bits, count_bits(bits), lowest_bit(bits), read_only(values)

    *found, view = run(np.isin(np.arange(64), [3, 40]).astype(np.int32))

    assert found == [1 << 3 | 1 << 40, 2, 3]
    assert np.flatnonzero(view).tolist() == [3, 40]
