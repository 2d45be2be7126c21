import hashlib
import io
import json
import pickle
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import monai_ext
from monai_ext.cli import main
from monai_ext.data.phantom import make_phantom
from monai_ext.errors import InputError
from monai_ext.zoo.index import Release, index_text
from monai_ext.zoo.install import install
from monai_ext.zoo.pack import pack


@pytest.fixture(scope="module")
def packed(run, tmp_path_factory):
    return pack(run, tmp_path_factory.mktemp("zoo"), name="lab", version="1.0.0")


@pytest.fixture
def archive(packed, tmp_path):
    return shutil.copytree(packed.parent, tmp_path / "zoo") / packed.name


def republish(archive, member, content=b"x"):
    """Put a member into the archive and give the index the new hash, so that only the content is at fault."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(archive) as old, zipfile.ZipFile(buffer, "w") as new:
        for name in set(old.namelist()) - {member}:
            new.writestr(name, old.read(name))
        new.writestr(member, content)
    archive.write_bytes(data := buffer.getvalue())
    release = Release("lab", "1.0.0", len(data), hashlib.sha256(data).hexdigest())
    archive.with_name("index.json").write_text(index_text([release]))


def test_a_huge_hub_timeout_does_not_stop_a_download(archive, server, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT", 10**9)
    assert main(["zoo", "list", "hf://lab/zoo"]) == 0


@pytest.mark.parametrize("kind", ["folder", "http", "hub"])
def test_list_install_and_segment(kind, archive, server, user_folder, capsys):
    source = {"folder": str(archive.parent), "http": f"{server.url}/index.json", "hub": "hf://lab/zoo"}[kind]
    assert main(["zoo", "list", source]) == 0
    assert capsys.readouterr().out.splitlines()[1].split()[:2] == ["lab", "1.0.0"]
    assert main(["zoo", "install", "lab", source]) == 0
    assert "can run any code" in capsys.readouterr().err
    assert main(["zoo", "list"]) == 0
    assert str(user_folder / "lab") in capsys.readouterr().out
    assert monai_ext.segment(make_phantom(shape=(1, 128, 64))[0], "lab").boundaries.shape == (1, 8, 64)
    assert not any("torch" in agent for agent in server.agents), "the Hub's telemetry names the libraries in use"


@pytest.mark.parametrize(
    ("change", "cause"), [(lambda data: data[::-1], "SHA-256"), (lambda data: data + b"x", "larger than")]
)
def test_a_changed_archive_installs_nothing(archive, user_folder, change, cause):
    archive.write_bytes(change(archive.read_bytes()))
    with pytest.raises(InputError, match=cause):
        install("lab", archive.parent)
    assert not list(user_folder.iterdir())


def test_an_interrupted_download_installs_nothing(archive, server, user_folder):
    server.cut = True
    with pytest.raises(InputError, match="try again"):
        install("lab", server.url)
    assert not list(user_folder.iterdir())


def link():
    member = zipfile.ZipInfo("lab/link")
    member.external_attr = 0o120777 << 16
    return member


@pytest.mark.parametrize("member", ["../x", "lab/../../x", "/lab/x", "other/x", "lab/..\\x", link()])
def test_a_path_that_escapes_installs_nothing(archive, user_folder, member):
    republish(archive, member)
    with pytest.raises(InputError, match="lies outside"):
        install("lab", archive.parent)
    assert not list(user_folder.iterdir())


def test_an_archive_that_unpacks_past_the_limit_installs_nothing(archive, user_folder, monkeypatch):
    monkeypatch.setattr("monai_ext.zoo.install.MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="unpacks to over"):
        install("lab", archive.parent)
    assert not list(user_folder.iterdir())


@pytest.mark.filterwarnings("ignore:Detected pickle protocol")
def test_pickled_weights_are_refused(archive, user_folder):
    republish(archive, "lab/models/model.pt", pickle.dumps({"boundary_names": Path("x")}))
    with pytest.raises(InputError, match=r"^lab_v1\.0\.0\.zip.*not a file of plain weights"):
        install("lab", archive.parent)
    assert not list(user_folder.iterdir())


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("inference", "{", "", "not a JSON object"),
        ("train", "{", "", "not a JSON object"),
        ("inference", '"model_spacing":', '"other":', "has no `model_spacing`"),
        ("inference", "methods.OrderedPSDF", "methods.Missing", "does not have"),
    ],
)
def test_a_broken_config_installs_nothing(archive, run, user_folder, file, old, new, cause):
    text = (run / f"configs/{file}.json").read_text().replace(old, new, 1)
    republish(archive, f"lab/configs/{file}.json", text)
    with pytest.raises(InputError, match=rf"^lab_v1\.0\.0\.zip/configs/{file}\.json: .*{cause}"):
        install("lab", archive.parent)
    assert not list(user_folder.iterdir())


def test_an_installed_bundle_is_replaced_only_on_request(archive, run):
    folder = install("lab", archive.parent)
    assert install("lab", archive.parent) == folder
    pack(run, archive.parent, name="lab", version="2.0.0")
    with pytest.raises(InputError, match="--replace"):
        install("lab", archive.parent)
    old = install("lab", archive.parent, version="1.0.0", rename="old")
    install("lab", archive.parent, replace=True)
    versions = [json.loads((root / "configs/metadata.json").read_text())["version"] for root in (old, folder)]
    assert versions == ["1.0.0", "2.0.0"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["other"], "it offers lab"),
        (["lab", "--version", "3.0.0"], "offers 1.0.0"),
        (["lab", "--as", "psdf"], "shipped"),
    ],
)
def test_wrong_calls_name_the_fix(archive, capsys, arguments, cause):
    assert main(["zoo", "install", arguments[0], str(archive.parent), *arguments[1:]]) == 2
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"lab"', '"../lab"', "cannot name"),
        ('"format_version": 1', '"format_version": 2', "newer"),
        ("{", "<", "not a zoo"),
    ],
)
def test_a_bad_index_is_refused(archive, old, new, cause):
    index = archive.with_name("index.json")
    index.write_text(index.read_text().replace(old, new))
    with pytest.raises(InputError, match=cause):
        install("lab", archive.parent)


def test_a_missing_zoo_is_named(server, tmp_path, capsys):
    for source in (str(tmp_path / "none"), server.url, "hf://lab/zoo"):
        assert main(["zoo", "list", source]) == 2
        assert f"{source}/index.json" in capsys.readouterr().err


def test_listing_loads_neither_monai_nor_torch(archive):
    code = "import sys; from monai_ext.cli import main; main(['zoo', 'list', sys.argv[1]]); main(['zoo', 'list']); "
    code += "sys.exit(bool({'monai', 'torch'} & set(sys.modules)))"
    root = Path(monai_ext.__file__).parents[1]
    assert subprocess.run([sys.executable, "-c", code, archive.parent], cwd=root).returncode == 0
