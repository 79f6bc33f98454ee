"""A report's sentence, and its advice."""

from app.errors import shown
from app.reports.schemas import PlaneReport


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _pair(plane: PlaneReport) -> str:
    return f"{shown(plane.negative[0])} and {shown(plane.positive)}"


def _overlap(plane: PlaneReport) -> tuple[str, list[str]]:
    assert plane.witness is not None
    advice = ['Train with "method": "soft_margin", which lets some rows fall inside the band or on the wrong side.']
    if plane.witness.count == 2:
        first, second = sorted(row.row for row in plane.witness.rows)
        advice.insert(0, f"Correct or drop row {first} or row {second}; other overlaps may remain.")
        cause = f"rows {first} and {second} are the same point with different labels"
    else:
        advice.append("Check the labels of the witness rows, heaviest first: one wrong label can cause an overlap.")
        cause = f"{plane.witness.count:,} rows prove it, since a weighted mean of each class's is the same point"
    return f"No plane separates {_pair(plane)}: {cause}.", advice


def _stopped(plane: PlaneReport, out_of_time: bool) -> tuple[str, list[str]]:
    cause = "Time ran out" if out_of_time else "The precision of float64 ran out"
    advice = 'Raise "time_limit" or "tolerance"' if out_of_time else 'Raise "tolerance"'
    if plane.width_bounds is None:
        found = f"with the objective proven only to within {plane.relative_gap:.2%} of the best"
    else:
        low, high = plane.width_bounds
        most = "" if high is None else f" and at most {high:.4g}"
        found = f"with the widest band between {_pair(plane)} proven to be at least {low:.4g}{most} wide"
        if low == 0:
            found = f"before {_pair(plane)} were proven separable or not"
    return f"{cause} {found}.", [f'{advice}, or set "scale": "standard" if the columns differ widely in size.']


def _optimal(plane: PlaneReport, rows: int) -> tuple[str, list[str]]:
    assert plane.zones is not None
    support = f"rests on {counted(plane.support_count, 'row')} of {rows:,}"
    if plane.width_bounds is not None:
        band = f"the widest empty band between them is {plane.width:.6g} wide"
        return f"{_pair(plane)} are separable: {band}, and {support}.", []
    errors, advice = plane.zones.misclassified, []
    if errors:
        advice.append("Check the labels of the worst violators.")
    if plane.leave_one_out_bound is not None and plane.leave_one_out_bound > 0.5:
        advice.append('Most rows lie in the band. A larger "c" narrows it, and fits the rows more closely.')
    if plane.width is None or not plane.heaviest_features:
        return f"No direction helps to tell {_pair(plane)} apart, so the best plane gives every row one label.", advice
    mistakes = f"misclassifies {errors:,} of {rows:,} rows ({errors / rows:.1%})"
    mistakes = mistakes if errors else f"classifies all {rows:,} rows correctly"
    band = f"a band {plane.width:.4g} wide that holds {counted(plane.zones.inside, 'other' if errors else 'row')}"
    return f"The best plane between {_pair(plane)} {mistakes}, with {band}.", advice


def verdict(plane: PlaneReport, rows: int, out_of_time: bool) -> tuple[str, list[str]]:
    if plane.outcome == "not_separable":
        return _overlap(plane)
    return _stopped(plane, out_of_time) if plane.outcome == "stopped" else _optimal(plane, rows)
