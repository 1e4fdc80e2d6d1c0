import pytest
from PIL import Image

from yolotune.data import pictures


@pytest.mark.parametrize("order", ["<", ">"])
@pytest.mark.parametrize("orientation", [None, 1, 3, 6, 8])
def test_a_camera_jpeg_is_measured_upright_without_pillow(orientation, order, tmp_path, monkeypatch):
    exif = Image.Exif()
    exif.endian = order
    exif.update({0x010F: "a maker", 0x0131: "long " * 4000} | ({0x0112: orientation} if orientation else {}))
    Image.new("RGB", (40, 20)).save(file := tmp_path / "a.jpg", exif=exif, icc_profile=bytes(9000), xmp=b"<x/>")
    upright = pictures.upright(str(file)).size
    monkeypatch.delattr(pictures, "_open")
    assert pictures.read_header(str(file)) == (*upright, orientation in (6, 8), None)


def test_a_png_is_measured_without_pillow_unless_it_is_turned(tmp_path, monkeypatch):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (40, 20)).save(tmp_path / "turned.png", exif=exif)
    Image.new("I;16", (40, 20)).save(tmp_path / "plain.png")
    assert pictures.read_header(str(tmp_path / "turned.png"))[:2] == (20, 40)
    monkeypatch.delattr(pictures, "_open")
    assert pictures.read_header(str(tmp_path / "plain.png"))[:2] == (40, 20)
