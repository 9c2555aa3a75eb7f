import gc

import pytest

from retrieval.base.garbage import collector_paused


def test_the_collector_comes_back_after_an_error_and_only_when_the_outermost_pause_ends():
    with pytest.raises(KeyError), collector_paused():
        with collector_paused():
            assert not gc.isenabled()
        assert not gc.isenabled()
        raise KeyError
    assert gc.isenabled()
