"""From a file to text: decompression, encodings and line ends."""

import bz2
import gzip
import lzma
import zipfile

from common.parsers.files import decode_text, read_text
from helpers import expect_error

import pytest

ROWS = "1.5,x,7\n" * 60
RUSSIAN = "Завтра будет дождь, поэтому мы останемся дома и почитаем книгу.\n"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        pytest.param("100\tn 1 0 0 é\n" + ROWS, "utf-8", id="nearly_ascii_utf_8"),
        pytest.param("a,b,房价\n" + ROWS, "utf-8-sig", id="utf_8_with_bom"),
        pytest.param("a,b,房价\n" + ROWS, "utf-16", id="utf_16"),
        pytest.param("a,b,房价\n" + ROWS, "gbk", id="gbk_one_name"),
        pytest.param("面积,城市,价格\n" + ROWS, "gbk", id="gbk_header"),
        pytest.param("他姓𠮷，住在我们学校旁边。\n" * 5, "gb18030", id="gb18030"),
        pytest.param("老師說，明天會下雨，我們就不去河邊了。\n" * 5, "big5", id="big5"),
        pytest.param("今日は天気がいいので、公園へ行きます。\n" * 5, "cp932", id="shift_jis"),
        pytest.param("내일은 비가 오니까 우리는 집에서 책을 읽습니다.\n" * 5, "cp949", id="korean"),
        pytest.param(RUSSIAN * 5, "cp1251", id="russian"),
        pytest.param("area,city\n" + "1.5,Zürich\n2,Bern\n" * 30, "cp1252", id="cp1252"),
    ],
)
def test_decode_text_detects_encoding(text, encoding):
    assert decode_text(text.encode(encoding), "text").text == text


def test_decode_text_override_wins_over_valid_utf_8():
    assert decode_text("一时".encode("gbk"), "text", "gbk").text == "一时"


@pytest.mark.parametrize("encoding", ["cp949", "utf-16", "utf-8"])
def test_decode_text_stored_encoding_yields_only_to_unicode(encoding):
    assert decode_text("가격\n".encode(encoding), "text", None, "cp949").text == "가격\n"


def test_decode_text_reports_line_of_damaged_utf_8():
    with expect_error("invalid_encoding", line=4, option="--encoding"):
        decode_text((RUSSIAN * 3).encode() + b"\xe7\n" + RUSSIAN.encode(), "text")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        pytest.param(b"a\r\nb\r\r\nc", "a\nb\nc", id="crlf"),
        pytest.param(b"a\rb\r", "a\nb\n", id="cr"),
        pytest.param(b"a\rb\n", "a\nb\n", id="cr_with_final_lf"),
        pytest.param(b"a\rb\nc\n", "a\rb\nc\n", id="cr_inside_line"),
    ],
)
def test_decode_text_line_ends(content, expected):
    assert decode_text(content, "text").text == expected


@pytest.mark.parametrize("module", [gzip, bz2, lzma], ids=["gzip", "bz2", "xz"])
def test_read_text_decompresses_by_content(tmp_path, module):
    path = tmp_path / "table.csv"
    compressed = module.compress(ROWS.encode())
    path.write_bytes(compressed)
    assert read_text(path).text == ROWS
    path.write_bytes(compressed[:-12])
    with expect_error("unreadable_file", path=path):
        read_text(path)


def test_read_text_needs_one_visible_file_in_zip(tmp_path):
    path = tmp_path / "Archive.zip"
    with zipfile.ZipFile(path, "w") as archive:
        for name in ("data/", "data/.DS_Store", "__MACOSX/", "__MACOSX/data/._a.csv"):
            archive.writestr(name, b"")
        archive.writestr("data/a.csv", ROWS)
    assert read_text(path).text == ROWS
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("data/b.csv", ROWS)
    with expect_error("unreadable_file", path=path):
        read_text(path)
