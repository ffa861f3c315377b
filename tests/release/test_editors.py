"""The set-ups of the manual, in real editors."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from shop import SHOP

CHECKOUT = Path(__file__).parents[2]
SESSION = """
local seen = {}
local function diagnostic(code)
  local found
  assert(vim.wait(60000, function()
    found = vim.iter(vim.diagnostic.get(0)):find(function(one) return one.code == code end)
    return found ~= nil
  end), "no " .. code)
  return { found.lnum, found.col, found.end_col }
end
local function lines() return vim.api.nvim_buf_get_lines(0, 0, -1, true) end

vim.cmd.edit("shop/price.py")
local saved = lines()
vim.api.nvim_buf_set_lines(0, 0, 0, true, { "import os", "print('é😀', missing)" })
seen.undefined = diagnostic("undefined-name")
vim.lsp.buf.code_action({ context = { only = { "source.fixAll" } }, apply = true })
seen.fixed = vim.wait(60000, function() return lines()[1] ~= "import os" end)
vim.api.nvim_buf_set_lines(0, 0, -1, true, { "def broken(" })
seen.broken = diagnostic("syntax-error")[1]
vim.api.nvim_buf_set_lines(0, 0, -1, true, saved)
vim.cmd.Localize()
seen.suspect = diagnostic("suspect")[1]
vim.wait(60000, function() return #vim.lsp.inlay_hint.get({ bufnr = 0 }) > 0 end)
seen.hints = vim.tbl_map(function(one) return one.inlay_hint.label end, vim.lsp.inlay_hint.get({ bufnr = 0 }))
io.stdout:write(vim.json.encode(seen))
vim.cmd("quitall!")
"""


def test_neovim(make_project, tmp_path):
    nvim = shutil.which("nvim", path=f"{CHECKOUT}/.venv/nvim/bin{os.pathsep}{os.environ['PATH']}")
    if nvim is None:
        pytest.skip("Neovim is not installed")
    (set_up,) = re.findall(r"```lua\n(.*?)```", (CHECKOUT / "docs/editors.md").read_text("utf-8"), re.DOTALL)
    (tmp_path / "init.lua").write_text(set_up, "utf-8")
    (tmp_path / "session.lua").write_text(SESSION, "utf-8")
    env = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}", "XDG_STATE_HOME": str(tmp_path)}
    done = subprocess.run(
        [nvim, "--headless", "-n", "-u", tmp_path / "init.lua", "-l", tmp_path / "session.lua"],
        cwd=make_project(SHOP),
        env=os.environ | env,
        capture_output=True,
        encoding="utf-8",
        timeout=240,
    )
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)
    assert any("count = 6" in hint for hint in seen.pop("hints"))
    start = len("print('é😀', ".encode())  # Neovim counts bytes
    assert seen == {"undefined": [1, start, start + 7], "fixed": True, "broken": 0, "suspect": 4}


def test_the_extension_offers_the_commands_and_settings_that_the_server_has():
    from faultlens.servers.lsp import offers, settings

    manifest = json.loads((CHECKOUT / "editors/vscode/package.json").read_text("utf-8"))["contributes"]
    commands = {one["command"] for one in manifest["commands"]}
    assert commands == {offers.LOCALIZE, offers.FIX, offers.CLEAR, "faultlens.restart"}
    assert set(manifest["configuration"]["properties"]) == {f"faultlens.{name}" for name in (*settings._TYPES, "path")}
