from matrix.envs.bytecode import share_bytecode
from matrix.envs.environment import Environment


def test_a_folder_that_only_the_record_lists_is_skipped(tmp_path):
    environment = Environment(tmp_path / "envs" / "one")
    packages = environment.folder / "lib" / "python3.11" / "site-packages"
    for folder in ("lib", "lib-1.0.dist-info"):
        (packages / folder).mkdir(parents=True)
    (packages / "lib-1.0.dist-info" / "RECORD").write_text("lib/a.py,x,1\nlib.data/b.py,x,1\n")
    share_bytecode(environment)
    assert (packages / "lib" / "__pycache__").is_symlink()
