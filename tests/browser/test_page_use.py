"""Finding things in the page, by keyboard and by mouse."""

import html
import random

from page_tools import (
    Picture,
    card,
    names,
    pixel,
    press,
    rows,
    settle,
    write_graph,
    write_plan,
    write_table,
)


def test_the_keyboard_reaches_the_map_and_walks_its_steps_and_tensors(show, tmp_path):
    page = show("check", write_table(tmp_path))
    for _ in range(12):
        press(page, "Tab")
        if page.locator(".surface:focus").count():
            break
    assert names(page) == ["b", "c"]
    press(page, "p")
    assert names(page) == ["d", "c"]
    press(page, "Home", "ArrowRight")
    assert page.get_by_role("status").inner_text() == "time 1: 80 bytes live"
    press(page, "Escape", "ArrowUp")
    assert page.get_by_role("status").inner_text() == "a, 16 bytes, at 0 to 16"
    press(page, "ArrowUp")
    assert card(page)["name"] == "b"
    press(page, "/", "d", "Enter")
    assert card(page)["Live"] == "from time 4 until 6"


def test_keys_and_the_wheel_zoom_and_zero_shows_all_again(show, tmp_path):
    page = show("check", write_table(tmp_path, [(i, i, i + 1, 8, 8 * i) for i in range(40)]))
    whole = Picture(page).box("0:")
    page.locator(".surface").focus()
    press(page, "+", "]", "]")
    near = Picture(page).box("0:")
    assert abs((near.right - near.left) - 2 * (whole.right - whole.left)) <= 2
    assert abs((near.bottom - near.top) - 4 * (whole.bottom - whole.top)) <= 4
    press(page, "0")
    assert Picture(page).box("0:") == whole
    page.locator(".surface").hover()
    page.mouse.wheel(0, -200)
    settle(page)
    picture = Picture(page)
    assert picture.shapes("20:")
    assert not picture.shapes("0:")


def test_a_click_picks_the_buffer_and_the_step_under_the_pointer(show, tmp_path):
    page = show("check", write_table(tmp_path))
    surface = page.locator(".surface")
    surface.click(position={"x": surface.bounding_box()["width"] - 50, "y": 100})
    assert card(page)["name"] == "d"
    assert page.locator("#list-title").inner_text() == "Live at time 5"
    assert "64 bytes" in page.locator("#tip").inner_text()


def test_the_table_sorts_by_any_column_in_both_directions(show, tmp_path):
    table = [("t10", 0, 3, 8, 40), ("t9", 1, 4, 32, 0), ("t100", 2, 5, 4, 32)]
    page = show("check", write_table(tmp_path, table))
    assert names(page) == ["t9", "t10", "t100"]
    for column, order in [
        ("Offset", "t9 t100 t10"),
        ("Offset", "t10 t100 t9"),
        ("Name", "t9 t10 t100"),
        ("From", "t10 t9 t100"),
    ]:
        page.get_by_role("grid").get_by_role("button", name=column).press("Enter")
        assert names(page) == order.split()
    page.get_by_role("grid").press("End")
    assert card(page)["name"] == "t100"


def test_a_search_for_a_view_finds_its_owner_whose_card_names_its_users(show, root):
    page = show("plan", root / "examples/two_streams.json")
    page.get_by_role("searchbox").fill("FLAT")
    assert names(page) == ["blurred"]
    page.get_by_role("searchbox").press("Enter")
    facts = card(page)
    assert facts["Kind"] == "temporary, float32[64,64]"
    assert facts["Written by"] == "blur on b"
    assert facts["Read by"].splitlines() == ["flatten on b", "pool_blur on b"]
    assert facts["Views"].startswith("flat")


def test_arenas_and_methods_can_be_chosen_and_a_search_counts_the_other_arenas(show, tmp_path):
    def method(name, device):
        tensor = {"name": f"{name}_in", "bytes": 64, "role": "input", "device": device}
        return {"name": name, "tensors": [tensor], "ops": []}

    graph = write_graph(
        tmp_path, method("one", "cpu"), method("two", "cpu"), method("three", "sram")
    )
    page = show("plan", graph)
    page.get_by_label("Method").select_option("two")
    picture = Picture(page)
    assert picture.shapes("two_in")
    assert not picture.shapes("one_in")
    page.get_by_role("searchbox").fill("three")
    page.get_by_role("button", name="1 in sram").click()
    assert names(page) == ["three_in"]


def test_a_violation_zooms_to_its_buffers_and_marks_the_bytes_that_they_share(show, tmp_path):
    table = [(f"n{i}", i, i + 1, 64, 64 * i) for i in range(200)]
    table += [("old", 150, 153, 64, 0), ("new", 152, 155, 64, 48)]
    page = show("check", write_table(tmp_path, table), status=1)
    page.get_by_role("button", name="Show on the map").press("Enter")
    assert card(page)["Violations"] == "1"
    assert page.locator("#list-title").inner_text() == "Live at time 152"
    picture = Picture(page)
    old, new = picture.box("old:"), picture.box("new:")
    assert old.right - old.left > 100
    assert picture.box("violation 1") == (new.left, old.top, old.right, new.bottom)


def test_violations_lead_to_scratch_and_to_a_tensor_with_no_place(show, tmp_path):
    tensors = [{"name": "x", "bytes": 64, "role": "input"}, {"name": "y", "bytes": 64}]
    op = {"name": "f", "inputs": ["x"], "outputs": ["y"], "scratch_bytes": 64}
    graph = write_graph(tmp_path, {"tensors": tensors, "ops": [op]})
    page = show("check", graph, write_plan(tmp_path, 64, {"x": 0}), status=1)
    found = {}
    for item in page.locator(".violations li").all():
        item.click()
        found[card(page)["name"]] = card(page)["Place"]
    assert found == {"y": "has no place", "scratch of f": "has no place"}


def test_100000_buffers_are_drawn_and_only_the_rows_in_view_exist(show, tmp_path):
    rng = random.Random(1)
    table = [
        (f"b{i}", rng.randrange(10), 10 + rng.randrange(10), 64, 64 * i) for i in range(100_000)
    ]
    page = show("check", write_table(tmp_path, table))
    assert page.locator("#list-note").inner_text().startswith("100,000 buffers in 6,400,000 bytes")
    assert pixel(page, 600, 200) != pixel(page, 600, 25)
    page.get_by_role("grid").press("End")
    assert names(page)[-1] == card(page)["name"] == "b99999"
    assert len(rows(page)) < 20


def test_a_program_shows_its_plan_beside_the_one_that_it_came_with(show, data):
    page = show("plan", data / "pte/kws.pte")
    assert [title.split(":")[0] for title in page.locator(".panel h3").all_inner_texts()] == [
        "Before",
        "After",
    ]
    page.locator(".surface").first.focus()
    assert page.locator("#list-title").inner_text().startswith("Before: live at step")
    assert rows(page)


def test_the_page_works_in_the_sandboxed_frame_of_a_notebook(cli, visit, tmp_path):
    cli("check", write_table(tmp_path), "--report", tmp_path / "plan.html")
    source = html.escape((tmp_path / "plan.html").read_text())
    notebook = tmp_path / "notebook.html"
    notebook.write_text(
        '<meta charset="utf-8"><iframe sandbox="allow-scripts allow-downloads" '
        f'width="1000" height="800" srcdoc="{source}"></iframe>'
    )
    page = visit(notebook)
    frame = page.frame_locator("iframe")
    frame.get_by_role("button", name="Next peak").click()
    assert names(frame) == ["d", "c"]
    assert Picture(page, frame).shapes("d:")
