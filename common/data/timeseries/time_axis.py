"""A table's time columns and frequency, and the conversion between timestamps and steps."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ...parsers.datetimes.units import (
    DAY,
    MINUTE,
    SECOND,
    UNIT_MILLISECONDS,
    WEEK,
    to_month_indices,
    to_month_starts,
)
from ...parsers.names import format_list

COUNTER = "count"  # the role of a column that only numbers the steps, such as week 1, 2, 3
TICKS_PER_COUNT = 1_000_000  # timestamps are integers, but a counter may be fractional
MONTH_END = 31  # as a day of the month, the last one of any month
FIRST_MONDAY = 4 * DAY

_WEEKDAY_NAMES = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()


@dataclass
class TimeAxis:
    """A regular sequence of steps in local time. Its fields are keys of model.json.

    Without `columns`, each row is one step. A slot is a step of a full week, counted from Monday
    at midnight. Inactive slots, such as nights and weekends, get no step index.
    """

    columns: dict[str, str] = field(default_factory=dict)  # names by role: date, time, year, ...
    # The TimeFormat of the date column, under the same keys as in a Column.
    dates: str | None = None
    time_format: str | None = None
    last_year: int | None = None
    # The frequency.
    step_size: int = 1  # in milliseconds
    offset: int = 0  # from the multiples of a step; in months if `months_per_step` is set
    months_per_step: int = 0  # 0 unless a step is a whole number of months
    anchor_day: int = 1  # the day of the month on which such a step falls
    days_of_month: list[int] = field(default_factory=list)  # if a month has several steps
    active_slots: list[int] = field(default_factory=list)  # empty if all slots are active
    is_binned: bool = False  # whether a timestamp gets the step that it is in, not the nearest

    @property
    def has_calendar(self) -> bool:
        return bool(self.columns) and COUNTER not in self.columns

    @property
    def _origin(self) -> int:
        divides_day = self.has_calendar and DAY % self.step_size == 0
        return self.offset + FIRST_MONDAY if divides_day else self.offset

    def round_timestamps(self, timestamps: np.ndarray) -> np.ndarray:
        """Return the step of each integer timestamp, as if every slot were active."""
        if self.days_of_month:
            first_steps = (to_month_indices(timestamps) - 1) * len(self.days_of_month)
            candidates = first_steps[:, None] + np.arange(3 * len(self.days_of_month))
            differences = self.to_timestamps(candidates) - timestamps[:, None]
            distances = np.abs(differences)
            return first_steps + distances.argmin(axis=1)
        if self.months_per_step:
            steps = (to_month_indices(timestamps) - self.offset) / self.months_per_step
            return np.floor(steps if self.is_binned else steps + 0.5).astype(np.int64)
        half_step = 0 if self.is_binned else self.step_size // 2
        return (timestamps - self._origin + half_step) // self.step_size

    def to_steps(self, timestamps: np.ndarray) -> np.ndarray:
        """Return the step of each timestamp as a float; NaN if its slot is inactive."""
        steps = self.round_timestamps(timestamps.astype(np.int64))
        if not self.active_slots:
            return steps.astype(float)
        active_index_by_slot = np.full(WEEK // self.step_size, np.nan)
        active_index_by_slot[self.active_slots] = np.arange(len(self.active_slots))
        weeks, slots = np.divmod(steps, len(active_index_by_slot))
        return weeks * len(self.active_slots) + active_index_by_slot[slots]

    def to_timestamps(self, steps: np.ndarray) -> np.ndarray:
        """Return the timestamp of each element of the integer array `steps`."""
        if self.days_of_month:
            months, day_indices = np.divmod(steps, len(self.days_of_month))
            return _compute_date(months, np.array(self.days_of_month)[day_indices])
        if self.months_per_step:
            return _compute_date(steps * self.months_per_step + self.offset, self.anchor_day)
        if self.active_slots:
            weeks, active_indices = np.divmod(steps, len(self.active_slots))
            steps = weeks * (WEEK // self.step_size) + np.array(self.active_slots)[active_indices]
        return steps * self.step_size + self._origin

    def format_steps(self, steps: np.ndarray) -> list[str]:
        """Return a label for each of `steps`, such as "2024-01-31 09:00", "week 3" or "row 7"."""
        timestamps = self.to_timestamps(steps)
        if not self.columns:
            return [f"row {index + 1}" for index in timestamps]
        if not self.has_calendar:
            name = self.columns[COUNTER]
            return [f"{name} {ticks / TICKS_PER_COUNT:.12g}" for ticks in timestamps]
        datetimes = timestamps.astype("datetime64[ms]").astype(f"datetime64[{self._resolution}]")
        return [text.replace("T", " ") for text in datetimes.astype(str)]

    @property
    def _resolution(self) -> str:
        """The coarsest datetime64 unit that represents every step exactly."""
        if self.months_per_step or self.days_of_month:
            return "D"
        for unit, duration in (("D", DAY), ("m", MINUTE), ("s", SECOND)):
            if self.step_size % duration == self.offset % duration == 0:
                return unit
        return "ms"

    def count_steps(self, period: str) -> int:
        """Return the steps in `period`, such as "day" or "week"; 0 without a calendar.

        A day and a week exclude the inactive slots.
        """
        if not self.has_calendar:
            return 0
        if self.active_slots and period == "week":
            return len(self.active_slots)
        if self.active_slots and period == "day":
            return len(self.active_slots) // len(self._active_weekdays)
        return round(UNIT_MILLISECONDS[period] / self.step_size)

    @property
    def _active_weekdays(self) -> set[int]:
        return {slot * self.step_size // DAY for slot in self.active_slots}

    def format_summary(self) -> str:
        """Return the time columns and the frequency, as sentences for a message."""
        if not self.columns:
            return "No time column: each row is one step, in chronological order."
        source = format_list(list(self.columns.values()))
        if self.time_format:
            source += f" ({self.time_format})"
        return f"Timestamps: {source}. Frequency: {self._format_frequency()}."

    def _format_frequency(self) -> str:
        if not self.has_calendar:
            return f"{self.step_size / TICKS_PER_COUNT:g}"
        if self.days_of_month:
            days = ["last" if day == MONTH_END else str(day) for day in self.days_of_month]
            return f"days {format_list(days)} of each month"
        unit = next(
            unit for unit, duration in UNIT_MILLISECONDS.items() if self.step_size % duration == 0
        )
        unit_count = self.step_size // UNIT_MILLISECONDS[unit]
        frequency = f"1 {unit}" if unit_count == 1 else f"{unit_count} {unit}s"
        if not self.active_slots:
            return frequency
        active_weekdays = self._active_weekdays
        excluded = [
            f"{name}s" for index, name in enumerate(_WEEKDAY_NAMES) if index not in active_weekdays
        ]
        if self.count_steps("day") < DAY // self.step_size:
            excluded.append("the times of day that have no rows")
        return f"{frequency}, excluding {' and '.join(excluded)}"


def _compute_date(months: np.ndarray, day: np.ndarray | int) -> np.ndarray:
    """Return the timestamp of `day` in each of `months`, clipped to that month's last day."""
    day_ends = to_month_starts(months) + day * DAY
    month_ends = to_month_starts(months + 1)
    return np.minimum(day_ends, month_ends) - DAY
