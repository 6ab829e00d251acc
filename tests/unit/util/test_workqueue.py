from extender.controllers.backoff import MAX_DELAY, retry_delay
from extender.kube.errors import ApiError, Unreachable


def test_the_delay_doubles_up_to_a_limit_and_heeds_the_server():
    assert [retry_delay(count, Unreachable()) for count in (1, 2, 3, 10_000)] == [0.1, 0.2, 0.4, MAX_DELAY]
    assert retry_delay(1, ApiError(429, "slow down", retry_after=7)) == 7
