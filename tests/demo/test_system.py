import os
import signal
import time

import pytest

from ngg_stream.demo.system import running_system
from ngg_stream.errors import FatalError


def test_a_service_that_dies_interrupts_any_wait(redis_program):
    def lose_the_learner():
        with running_system(redis_program) as system:
            os.kill(system.services[0].pid, signal.SIGKILL)
            time.sleep(60)

    with pytest.raises(FatalError, match="the learner ended with status -9"):
        lose_the_learner()
