"""What a label means, and that every tool keeps to it."""

import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcaunet_resources import CT_SAMPLE
from napari_mcaunet import segment
from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.review.case import Case
from napari_mcaunet.review.edits import Origin, Threshold
from napari_mcaunet.review.lesions import LesionMap
from napari_mcaunet.review.tools import whole_lesions
from napari_mcaunet.review.tools.brush import Limits, dab
from napari_mcaunet.review.tools.carry import carry
from napari_mcaunet.review.tools.doubt import doubt_map, doubtful_places
from napari_mcaunet.review.tools.sensitivity import LesionThreshold, rethreshold
from napari_mcaunet.review.tools.smart_click import smart_click
from napari_mcaunet.review.tools.triage import decide_spot, find_spots
from tests.scans import CT, made_up_prediction, phantom, proposed_case, state


def lasso(point):
    return [(point[1] + down, point[2] + across) for down, across in ((-15, -15), (-15, 15), (15, 15), (15, -15))]


def triage(case, point, value):
    return decide_spot(case, (spots := find_spots(case.prediction, point[0]))[point[1] % len(spots)], value)


AIMED = {
    "click": lambda case, point, value: smart_click(case, [point], value, point[1] % 5),
    "scribble": lambda case, point, value: smart_click(case, [point, (point[0], 20, 20)], value),
    "dab": lambda case, point, value: dab(case, point, 5, value),
    "lesion": whole_lesions.relabel_lesion,
    "lesion in 3-D": lambda *args: whole_lesions.relabel_lesion(*args, through_slices=True),
    "lasso": lambda case, point, value: whole_lesions.relabel_inside(case, point[0], lasso(point), value),
    "outline": whole_lesions.outline_from_side,
    "triage": triage,
}
UNAIMED = {
    "drop small": lambda case, point, value: whole_lesions.drop_small(case, 100 * value),
    "sensitivity": lambda case, point, value: rethreshold(case, range(4), Threshold((0, value), {1: value - 1})),
    "one threshold": lambda case, point, value: LesionThreshold(case, point, Threshold()).edit(3 * value - 3),
    "carry": lambda case, point, value: carry(case, point[0], Threshold()),
}
points = st.tuples(st.integers(0, 3), st.integers(0, 47), st.integers(0, 47))
steps = st.tuples(st.sampled_from([*AIMED, *UNAIMED, "approve", "propose"]), points, st.integers(0, 2))


@settings(max_examples=120)
@given(st.integers(0, 3), st.lists(steps, min_size=4, max_size=12))
def test_no_tool_strays_from_its_aim_and_undo_restores_exactly(seed, script):
    case = proposed_case(seed)
    history = [state(case)]
    for name, point, value in script:
        labels, origins, approved = (
            case.findings.copy(),
            case.origins[0].copy(),
            [case.is_approved(i) for i in range(4)],
        )
        if name == "approve":
            case.approve([point[0]])
        elif name == "propose":
            case.propose(point[0], case.prediction.findings(point[0], (value,)), case.prediction.anatomy(point[0]))
        else:
            with contextlib.suppress(UserError, ZeroDivisionError):  # nothing there to work on
                case.apply((AIMED | UNAIMED)[name](case, point, value))
        protected = (origins > 0) | np.array(approved)[:, None, None]
        if name in AIMED:
            protected[point[0]] = (origins[point[0]] == Origin.SET) if name in ("click", "outline") else False
            protected[point] = False
        changed = (case.findings != labels) | (case.origins[0] != origins)
        assert not (changed & protected).any()
        assert not any(case.is_approved(index) for index in np.flatnonzero(changed.any(axis=(1, 2))))
        history.append(state(case))
    end = state(case)
    while case.undo():
        assert state(case) in history
    assert state(case) == history[0]
    while case.redo():
        assert state(case) in history
    assert state(case) == end


def test_a_stroke_sets_pixels_even_where_their_value_stays():
    case = Case(phantom(), CT)
    assert case.apply(dab(case, (0, 9, 9), 3, 0))
    case.propose(0, *np.ones((2, 48, 48), np.uint8))
    assert (case.findings[0, 9, 9], case.findings[0, 30, 30]) == (0, 1)
    case.undo()
    assert case.findings[0].all()


def test_the_brush_is_sized_in_millimetres_and_keeps_to_its_limits():
    case = proposed_case()
    case.apply(dab(case, (1, 24, 24), 10, 2, Limits(anatomy=True, hounsfield=(-500, 0))))
    rows, columns = np.indices((48, 48)) - 24
    pixels = case.scan.pixels[1]
    expected = (np.hypot(rows, columns) <= 10) & (case.anatomy[1] > 0) & (pixels >= -500) & (pixels <= 0)
    assert expected.any()
    np.testing.assert_array_equal(case.origins[0][1] > 0, expected)


@pytest.fixture
def blocks():
    case = Case(phantom(), CT)
    for index in range(3):
        plane = np.zeros((48, 48), np.uint8)
        plane[5:15, 5:15], plane[5:15, 15:18], plane[30, 30 + 2 * index] = 1, 2, 1
        case.propose(index, plane, plane * 0)
    return case


def test_lesions_join_across_slices_but_not_across_classes(blocks):
    lesions = LesionMap(blocks.findings, blocks.scan.geometry).lesions
    assert sorted((each.number, each.size) for each in lesions) == [(1, 2), (1, 2), (1, 2), (1, 600), (2, 180)]
    assert all(blocks.findings[each.point] == each.number for each in lesions)


def test_whole_lesion_tools(blocks):
    blocks.apply(whole_lesions.drop_small(blocks, 3))
    assert not blocks.findings[:, 30].any()
    blocks.apply(whole_lesions.relabel_inside(blocks, 0, [(2, 14), (2, 25), (20, 25), (20, 14)], 0))
    assert blocks.findings[:3, 8, 16].tolist() == [0, 2, 2]
    blocks.apply(whole_lesions.relabel_lesion(blocks, (1, 8, 8), 0, through_slices=True))
    assert np.bincount(blocks.findings.ravel()).tolist()[1:] == [0, 60]


@pytest.fixture(scope="module")
def prediction_of_sample():
    return segment(CT_SAMPLE, keep_prediction=True)


@pytest.fixture
def real(prediction_of_sample):
    result = prediction_of_sample
    case = Case(result.scan, CT)
    case.prediction = result.prediction
    case.propose(0, result.findings[0], result.anatomy[0])
    return case


def test_a_smart_click_spreads_and_the_wheel_sizes_it(real):
    lesion = max(LesionMap(real.findings, real.scan.geometry).lesions, key=lambda each: each.size)
    areas = [
        sum(change.where.size for change in smart_click(real, [lesion.point], 0, size).changes) for size in (-2, 0, 2)
    ]
    assert 1 <= areas[0] < areas[1] < areas[2]
    assert areas[1] > 50


def test_sensitivity_grows_one_class_or_one_lesion(real):
    before = real.findings.copy()
    lesion = min(LesionMap(real.findings, real.scan.geometry).lesions, key=lambda each: abs(each.size - 80))
    one = LesionThreshold(real, lesion.point, Threshold())
    real.apply(one.edit(2))
    grown = np.count_nonzero(real.findings) - np.count_nonzero(before)
    real.apply(one.edit(0))
    np.testing.assert_array_equal(real.findings, before)
    real.apply(rethreshold(real, [0], Threshold(offsets={lesion.number: 2})))
    assert 0 < grown < np.count_nonzero(real.findings) - np.count_nonzero(before)


def test_doubtful_places_and_spots_come_most_doubtful_first_with_near_misses():
    prediction = proposed_case().prediction
    best = doubtful_places(prediction, 0)[0]
    assert doubt_map(prediction, 0)[best.point[1] // 2, best.point[2] // 2] > doubt_map(prediction, 0).mean()
    prediction.logits[0][:] = -10
    for at, peak in ((4, 14), (12, 2), (20, -1)):
        prediction.logits[0][:, 0, at - 1 : at + 2, 5:8] = peak
    spots = find_spots(prediction, 0)
    assert [(round(spot.peak), spot.near_miss) for spot in spots] == [(2, False), (-1, True), (14, False)]


def test_a_carried_correction_fades_with_distance_and_stays_a_proposal():
    case = Case(phantom((30, 48, 48)), CT)
    case.scan.pixels[:] = -500
    case.prediction = made_up_prediction(case.scan)
    case.prediction.logits[:], case.seen[:] = -4, True
    case.apply(dab(case, (5, 24, 24), 12, 2))
    case.apply(carry(case, 5, Threshold()))
    areas = (case.findings == 2).sum(axis=(1, 2))
    assert areas[4] == areas[6] > areas[10] > 0 == areas[16:].sum()
    assert not case.origins[0][6].any()
    assert case.seen[[5, 6, 20]].tolist() == [True, False, True]
