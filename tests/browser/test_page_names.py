"""Whatever a file holds, the page shows it as it is."""

from page_tools import SVG, Picture, card, names, rows, write_graph, write_plan, write_table

MARKUP = [
    "</script><script>console.log(1)</script>",
    "<!--<script>",
    "\"'><img src=x onerror=console.log(2)>",
    "]]></title></text></svg>&amp;",
    "{0} ${x} `y` \\u0041",
]
CONTROLS = {
    "a\u2028b": r"a\xe2\x80\xa8b",
    "a\u202eb": r"a\xe2\x80\xaeb",
    "a\x07\x1bb": r"a\x07\x1bb",
    "x" * 100_000: "x" * 400 + "…",
}


def graph_of(folder, words):
    tensors = [{"name": word, "bytes": 64, "role": "output"} for word in words]
    ops = [{"name": word, "stream": word, "outputs": [word]} for word in words]
    return write_graph(folder, {"tensors": tensors, "ops": ops})


def test_markup_in_names_and_in_the_path_stays_text_in_the_page_and_its_svg(show, tmp_path):
    graph = graph_of(tmp_path, MARKUP).rename(tmp_path / "<img src=x>.json")
    page = show("plan", graph, "--capacity", "64", status=1)
    assert "<img src=x>.json" in page.title()
    assert sorted(names(page)) == sorted(MARKUP)
    assert sorted(page.locator(".moment .name").all_text_contents()) == sorted(MARKUP)
    assert card(page)["name"] in MARKUP
    assert (page.locator("script").count(), page.locator("img").count()) == (2, 0)
    picture = Picture(page)
    assert all(picture.shapes(f"{word}: 64 bytes") for word in MARKUP)
    assert not list(picture.root.iter(f"{SVG}script"))


def test_markup_stays_text_in_a_violation(show, tmp_path):
    words = MARKUP[:3]
    plan = write_plan(tmp_path, 64, dict.fromkeys(words, 0))
    page = show("check", graph_of(tmp_path, words), plan, status=1)
    assert all(word in page.locator(".violations").inner_text() for word in words)
    assert (page.locator("script").count(), page.locator("img").count()) == (2, 0)


def test_controls_are_spelled_out_and_a_long_name_is_cut(show, tmp_path):
    page = show("plan", graph_of(tmp_path, [*CONTROLS, "\uffff"]))
    assert sorted(names(page)) == sorted([*CONTROLS.values(), "\uffff"])
    assert page.evaluate("document.documentElement.scrollWidth") <= 1280
    assert all(map(Picture(page).shapes, CONTROLS.values()))


def test_a_model_whose_names_are_not_utf8_gives_a_page_that_is(show, root, tmp_path):
    model = (root / "examples/demo/shapes.tflite").read_bytes()
    assert b"wise" in model
    (tmp_path / "broken.tflite").write_bytes(model.replace(b"wise", b"w\xff\xc3e"))
    page = show("plan", tmp_path / "broken.tflite")
    assert "\ufffd" not in (tmp_path / "plan.html").read_bytes().decode()
    assert r"w\xff\xc3e" in page.locator("#map").inner_text()


def test_the_policy_forbids_every_fetch_that_it_does_not_name(show, tmp_path):
    page = show("check", write_table(tmp_path))
    policy = page.locator("head meta[http-equiv=Content-Security-Policy]").get_attribute("content")
    rules = {name: sources for name, *sources in map(str.split, policy.split(";"))}
    assert rules["default-src"] == ["'none'"]
    assert {word for sources in rules.values() for word in sources} <= {
        "'none'",
        "'unsafe-inline'",
        "data:",
    }


def test_sizes_and_times_that_a_double_would_round_are_exact(show, tmp_path):
    big, time = 2**58 + 1, 2**61 + 1
    table = [("less", time, time + 2, big, 0), ("more", time, time + 2, big + 1, big)]
    page = show("check", write_table(tmp_path, table))
    assert rows(page) == [
        ["more", "temporary", f"{big + 1:,}", f"{big:,}", str(time), str(time + 2)],
        ["less", "temporary", f"{big:,}", "0", str(time), str(time + 2)],
    ]
    assert card(page)["Place"] == f"at {big:,} to {2 * big + 1:,} ({big:#x} to {2 * big + 1:#x})"
    assert {f"peak {2 * big + 1:,}", "256 PiB"} <= set(Picture(page).texts)
