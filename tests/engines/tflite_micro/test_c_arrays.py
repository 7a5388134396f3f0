"""Models that come as a C array. The compiler is the judge of what a source holds."""

import json
import subprocess

import pytest
from tflite_builder import Model


def elements(content, spell="0x{:02x}".format):
    return ",\n  ".join(
        ", ".join(map(spell, content[i : i + 12])) for i in range(0, len(content), 12)
    )


# Each is a source with NAME for the array and SIZE for its length, and the file's suffix.
STYLES = {
    "xxd": ("unsigned char m[] = {\n  NAME\n};\nunsigned int m_len = SIZE;\n", ".c"),
    "espressif": (
        "// Keep it aligned { to 8.\nalignas(8) const unsigned char m[] = {NAME};\n"
        "const int m_len = SIZE;\n",
        ".cc",
    ),
    "arduino": (
        "#define DATA_ALIGN_ATTRIBUTE __attribute__((aligned(4)))\n"
        "const unsigned char m[] DATA_ALIGN_ATTRIBUTE = {\n  NAME, };\nconst int m_len = SIZE;\n",
        ".cpp",
    ),
    "length first": (
        "const unsigned int m_size = SIZE;\nalignas(16) const unsigned char m[] = {NAME};\n"
        "#define m_len m_size\n",
        ".cc",
    ),
    "section": (
        '#define SECTION(x) __attribute__((section(x)))\nSECTION(".rodata.m") '
        "__attribute__((aligned(4))) const unsigned char m[SIZE] = {NAME};\n"
        "#define MODEL_BYTES (SIZEu)\n#define m_len MODEL_BYTES\n",
        ".c",
    ),
    "extent by name": (
        "#define N SIZE\nconst unsigned char m[N] = {NAME};\nconst unsigned m_len = sizeof(m);\n",
        ".c",
    ),
    "directive before the brace": (
        "const unsigned char m[] =\n#define A =\n{NAME};\nconst int m_len = SIZE;\n",
        ".c",
    ),
    "stale length": (
        "namespace {\nconst unsigned char other[] = {1, 2, 3};\n"
        "constexpr unsigned char m[] {NAME};\nconst int m_len = 7;\n}\n",
        ".cc",
    ),
}


@pytest.fixture
def model(tmp_path):
    built = Model()
    built.main.output(built.main.two_branches(built.main.input([1, 8])))
    return built.save(tmp_path / "net.tflite")


@pytest.fixture
def planned(cli, model, tmp_path):
    cli("plan", model, "-o", tmp_path / "planned.tflite")
    content = (tmp_path / "planned.tflite").read_bytes()
    assert len(content) > model.stat().st_size
    return content


def source_of(model, style="xxd", **spelling):
    content = model.read_bytes()
    template = STYLES[style][0].replace("SIZE", str(len(content)))
    return template.replace("NAME", elements(content, **spelling))


def compiled(source, name="m"):
    """The array's bytes, by its length variable, if its size and alignment are right."""
    program = source.with_name("dump")
    main = f"""#include <stdio.h>
        #include "{source}"
        int main(void) {{
          fwrite({name}, 1, {name}_len, stdout);
          return sizeof {name} != {name}_len || __alignof__({name}) < 16;
        }}"""
    language = ["cc", "-x", "c", "-std=c99"] if source.suffix == ".c" else ["c++", "-x", "c++"]
    subprocess.run([*language, "-", "-o", program], input=main, text=True, check=True)
    return subprocess.check_output([program])


@pytest.mark.parametrize("style", STYLES)
def test_an_array_goes_back_under_its_names_with_its_length_and_aligned(
    cli, model, planned, tmp_path, style
):
    source = tmp_path / f"model{STYLES[style][1]}"
    source.write_text(f"/* Mine. */\n{source_of(model, style)}const int arena_size = 2000;\n")
    cli("plan", source, "-o", source)
    assert compiled(source) == planned
    once = source.read_text()
    assert once.startswith("/* Mine. */\n")
    assert once.endswith("const int arena_size = 2000;\n")
    cli("plan", source, "-o", source)
    assert source.read_text() == once


@pytest.mark.parametrize(
    ("spell", "encoding", "newline"),
    [
        (str, "utf-8-sig", "\r\n"),
        ("0X{:X}u".format, "utf-16", "\r\n"),
        (lambda byte: f"{byte - 256 if byte > 127 else byte} /* }} */", "utf-8", "\n"),
        ("0{:o}".format, "utf-8", "\r"),
    ],
)
def test_every_command_reads_an_array_as_it_does_the_file(
    cli, model, tmp_path, spell, encoding, newline
):
    source = tmp_path / "model.txt"
    source.write_text(source_of(model, "espressif", spell=spell), encoding, newline=newline)
    for verb in ("plan", "check", "rehearse"):
        assert cli(verb, source, "--json").stdout == cli(verb, model, "--json").stdout


@pytest.mark.parametrize("suffix", [".c", ".cc", ".cpp"])
def test_a_binary_model_gives_a_new_source(cli, model, planned, tmp_path, suffix):
    source = tmp_path / f"My model{suffix}"
    cli("plan", model, "-o", source)
    assert compiled(source, "g_my_model") == planned


def test_a_binary_model_goes_into_the_array_that_is_there(cli, model, planned, tmp_path):
    source = tmp_path / "model.cc"
    source.write_text(source_of(model, "espressif"))
    cli("plan", model, "-o", source)
    assert compiled(source) == planned


def test_a_header_gets_the_array_unless_another_output_has_the_model(cli, model, planned, tmp_path):
    source, first, second = (tmp_path / name for name in ("model.h", "first.h", "second.h"))
    source.write_text(source_of(model))
    cli("plan", source, "-o", first, "-o", second)
    assert compiled(first) == planned
    assert "SECOND_TENSOR_ARENA_BYTES" in second.read_text()
    cli("plan", source, "-o", second, "-o", source)
    assert compiled(source) == planned
    cli("plan", source, "-o", second, "-o", tmp_path / "out.tflite")
    assert "SECOND_TENSOR_ARENA_BYTES" in second.read_text()


def test_no_file_of_the_users_is_lost(cli, model, tmp_path):
    files = {
        "model.cc": source_of(model, "espressif"),
        "model.h": "extern const unsigned char m[];\n",
        "main.cc": "int main() {}\n",
        "array.h": source_of(model),
    }
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    for given, *outputs in (
        ("model.cc", "model.cc", "model.h"),
        ("net.tflite", "model.cc", "model.h"),
        ("model.cc", "main.cc"),
        ("net.tflite", "array.h"),
        ("net.tflite", "model.h"),
    ):
        flags = [word for output in outputs for word in ("-o", output)]
        assert "would be lost" in cli("plan", given, *flags, cwd=tmp_path, status=2).stderr
    assert {name: (tmp_path / name).read_text() for name in files} == files


def test_a_plans_header_is_replaced_though_a_licence_was_put_in_front(cli, model, tmp_path):
    header = tmp_path / "net.h"
    cli("plan", model, "-o", header)
    ours = header.read_text()
    header.write_text(f"// Copyright; all rights reserved.\n{ours}", "utf-8-sig")
    cli("plan", model, "-o", header)
    assert header.read_text() == ours
    assert "this is a plan's C header" in cli("check", model, header, status=2).stderr
    header.write_text(f"int mine;\n{ours}")
    assert "would be lost" in cli("plan", model, "-o", header, status=2).stderr


def test_a_constant_that_is_only_named_after_the_array_is_kept(cli, model, planned, tmp_path):
    source = tmp_path / "model.c"
    others = "#define M_LENGTH 16000\n#define M_LEN 5\nconst int m_size = 96;\n"
    source.write_text(others + source_of(model))
    cli("plan", source, "-o", source)
    assert compiled(source) == planned
    assert source.read_text().startswith(others)


def test_a_note_names_a_number_that_may_be_the_length(cli, model, tmp_path):
    source, size = tmp_path / "model.cc", model.stat().st_size
    source.write_text(f"\nint length() {{ return {size}; }}\n{source_of(model, 'espressif')}")
    [note] = json.loads(cli("plan", source, "--json").stdout)["notes"]
    assert f"if the {size} in line 2 is that" in note


def test_an_embedded_model_is_read_but_its_header_is_no_template(cli, model, planned, tmp_path):
    header, source = tmp_path / "net.h", tmp_path / "again.c"
    cli("plan", model, "-o", header, "--embed-model")
    assert "would be lost" in cli("plan", header, "-o", header, status=2).stderr
    cli("plan", header, "-o", source)
    assert compiled(source, "g_again") == planned


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (
            lambda text: text[: text.index("\n", 400)],
            "line 1: the array that starts here has no end",
        ),
        (lambda text: text.replace(",\n", ", 0x100,\n", 1), "line 2: '0x100' stands where"),
        (lambda text: text.replace(",\n", ",\n  ...\n", 1), "line 3: '.' stands where"),
        (lambda text: text + text.replace(" m", " n"), "'n' is a second model, after 'm'"),
        (lambda text: text.replace("m[]", "m"), "declare the model as a plain array"),
        (lambda _: "extern const unsigned char m[];\n", "name the file that defines the array"),
    ],
)
def test_a_bad_source_is_refused_with_its_cause(cli, model, tmp_path, damage, cause):
    source = tmp_path / "model.h"
    source.write_text(damage(source_of(model)))
    assert cause in cli("plan", source, "-o", tmp_path / "out.cc", status=2).stderr
    assert not (tmp_path / "out.cc").exists()


def test_notes_tell_of_an_array_in_ram_and_of_a_length_elsewhere(cli, model, tmp_path):
    source = tmp_path / "model.c"
    source.write_text(source_of(model).split("unsigned int")[0])
    in_ram, length = json.loads(cli("plan", source, "--json").stdout)["notes"]
    assert "'m' is not const" in in_ram
    assert "the length of 'm' changes" in length
