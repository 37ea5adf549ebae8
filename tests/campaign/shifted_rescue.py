"""The real `rescue` command, on a clock that is off by the seconds in the file CAMPAIGN_CLOCK."""

import os
from datetime import UTC, datetime, timedelta

from rescue_app import sources

if __name__ == "__main__":
    shift = os.open(os.environ["CAMPAIGN_CLOCK"], os.O_RDONLY)
    sources.system_clock = lambda: datetime.now(UTC) + timedelta(seconds=int(os.pread(shift, 20, 0)))

    from rescue_app.cli import main  # only now, because its modules bind the clock as they load

    main()
