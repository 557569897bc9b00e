import pytest


@pytest.fixture(autouse=True)
def one_thread():
    """Small networks are faster on one thread, above all beside other test workers."""
    torch = pytest.importorskip("torch")
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(params=["bayes-ucbdqn", "boot-dqn", "dqn"])
def name(request):
    return request.param
