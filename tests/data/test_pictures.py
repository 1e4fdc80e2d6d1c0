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
