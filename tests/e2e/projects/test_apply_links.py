"""P10: a link on the host, which an earlier apply could have put there, steers no later one."""

import os


def test_apply_does_not_write_through_a_folder_that_has_become_a_link(cordon):
    folder, outside = cordon.file("project/src/old", "").parent, cordon.file("outside/keep", "").parent
    cordon.create(None, "box", "--project", "project").sh("echo new >src/new")
    folder.rename(cordon.home / "aside")
    folder.symlink_to(outside)
    assert "src/new" in cordon("apply", "box", code=1).stdout and os.listdir(outside) == ["keep"]
    folder.unlink()
    (cordon.home / "aside").rename(folder)
    cordon("apply", "box")
    assert (folder / "new").read_text() == "new\n"
