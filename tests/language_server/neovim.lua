-- Sets the server up as the manual says, and prints what Neovim then shows, as JSON.
vim.lsp.config("langdebug", {
  cmd = { "lang", "lsp" },
  filetypes = { "python" },
  root_markers = { "pyproject.toml", ".git" },
  init_options = { trace = "run.jsonl" },
})
vim.lsp.enable("langdebug")
vim.cmd("filetype on | edit app.py")
local buffer = vim.api.nvim_get_current_buf()
vim.lsp.inlay_hint.enable(true)

local function await(what, look)
  local found
  assert(vim.wait(tonumber(vim.env.PATIENCE) * 1000, function()
    found = look()
    return found and next(found) ~= nil
  end), what .. " never came")
  return found
end

local function diagnostics(source)
  local own = vim.tbl_filter(function(each) return each.source == source end, vim.diagnostic.get(buffer))
  return vim.tbl_map(function(each) return { each.lnum, each.col, each.message } end, own)
end

local function hints()
  local all = vim.lsp.inlay_hint.get({ bufnr = buffer })
  return vim.tbl_map(function(each) return { each.inlay_hint.position.line, each.inlay_hint.label } end, all)
end

local shown = {}
shown.run = await("the crash", function() return diagnostics("lang run") end)
shown.hints = await("a hint", hints)

vim.api.nvim_win_set_cursor(0, { 2, 11 })
vim.lsp.buf.hover()
shown.hover = await("a hover", function()
  local window = vim.b[buffer].lsp_floating_preview
  return window and vim.api.nvim_buf_get_lines(vim.api.nvim_win_get_buf(window), 0, -1, false)
end)

vim.api.nvim_buf_set_lines(buffer, 0, 0, false, { "print('😀', nope)" })
shown.check = await("a finding", function() return diagnostics("lang check") end)
shown.moved = diagnostics("lang run")

vim.api.nvim_win_set_cursor(0, { 2, 4 })
vim.lsp.buf.rename("halve")
shown.renamed = await("the rename", function()
  return vim.tbl_filter(function(line) return line:find("halve") end, vim.api.nvim_buf_get_lines(buffer, 0, -1, false))
end)
io.stdout:write(vim.json.encode(shown))
