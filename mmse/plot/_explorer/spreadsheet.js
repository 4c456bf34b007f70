// Two columns of text, as a spreadsheet copies them, read as points.

const MOST_POINTS = 500; // more would be slow to drag, and make a link too long to send
const MOST_PASTED_CHARACTERS = 200_000; // far more than that many rows take
const SEPARATORS = { "\t": "tabs", ";": "semicolons", " ": "spaces", ",": "commas" };

// A number whose digits are in groups of three, for each decimal mark: 1,234.5 or 1.234,5.
const GROUPED = {
  ".": /^[+−-]?[1-9]\d{0,2}([,'’\s]\d{3})+(\.\d*)?$/,
  ",": /^[+−-]?[1-9]\d{0,2}([.'’\s]\d{3})+(,\d*)?$/,
};

/** Return the points, the columns' names, and a sentence that says how they were read. */
function parseColumns(text) {
  if (text.length > MOST_PASTED_CHARACTERS) {
    throw new InputError(`That is too much text. Paste two columns of up to ${MOST_POINTS} rows.`);
  }
  const lines = text.split(/\r\n|\r|\n/);
  const separator = findSeparator(lines);
  const rows = lines
    .map((line, i) => ({ number: i + 1, cells: splitCells(line, separator) }))
    .filter((row) => row.cells.length > 0);
  const header = rows.length && isHeader(rows[0]) ? rows.shift() : null;
  checkSize(rows);

  const cells = rows.flatMap((row) =>
    range(2).map((i) => ({
      text: row.cells[i] ?? "",
      place: `Row ${row.number}, column ${i + 1}`,
    })),
  );
  const mark = chooseDecimalMark(cells);
  const values = cells.map((cell) => checkCell(cell, mark));
  const points = rows.map((_, i) => values.slice(2 * i, 2 * i + 2));
  const names = ["x₁", "y"].map((name, i) => shorten(header?.cells[i] || name, 60));
  const facts = [
    `Read ${points.length} point${points.length === 1 ? "" : "s"}`,
    `split at ${SEPARATORS[separator]}`,
    ...(mark === "," ? ["with decimal commas"] : []),
    ...(header ? [`with names from row ${header.number}`] : []),
  ];
  return { points, names, summary: `${facts.join(", ")}.` };
}

/** Return what divides the columns. A comma comes last, as it may be a decimal mark. */
function findSeparator(lines) {
  const found = ["\t", ";"].find((mark) => lines.some((line) => line.includes(mark)));
  if (found) return found;
  const last = lines.findLast((line) => line.trim()) ?? "";
  const hasLooseComma = /, | ,|",|,"/.test(last);
  return last.trim().includes(" ") && !hasLooseComma ? " " : ",";
}

/** Split a line at the separators that are outside quotes, and drop the empty cells at its end. */
function splitCells(line, separator) {
  const cells = [""];
  let isQuoted = false;
  for (const letter of separator === " " ? line.trim().replace(/ +/g, " ") : line) {
    if (letter === '"') isQuoted = !isQuoted;
    else if (letter === separator && !isQuoted) cells.push("");
    else cells[cells.length - 1] += letter;
  }
  const trimmed = cells.map((cell) => cell.trim());
  return trimmed.slice(0, trimmed.findLastIndex((cell) => cell !== "") + 1);
}

/** Tell whether a row holds names. A cell that begins like a number is a number, if a bad one. */
const isHeader = (row) => row.cells.every((cell) => !/^[+−-]?[.,]?\d/.test(cell));

function checkSize(rows) {
  if (rows.length === 0)
    throw new InputError("There are no numbers. Paste two columns: x, then y.");
  if (rows.length > MOST_POINTS) {
    throw new InputError(`There are ${rows.length} rows, and the page takes up to ${MOST_POINTS}.`);
  }
  const wide = rows.find((row) => row.cells.length > 2);
  if (wide) {
    const count = wide.cells.length;
    throw new InputError(`Row ${wide.number} has ${count} columns. Paste two: x, then y.`);
  }
}

/** Read a cell with this decimal mark, or return NaN. */
function parseCell(text, mark) {
  if (GROUPED[mark].test(text)) text = text.replace(mark === "." ? /[,'’\s]/g : /[.'’\s]/g, "");
  else if (mark === "," && text.includes(".")) return NaN;
  return parseDecimal(text.replace(mark, "."));
}

/** Return the decimal mark that reads more cells, and refuse cells that leave it in doubt. */
function chooseDecimalMark(cells) {
  const canRead = (cell, mark) => !Number.isNaN(parseCell(cell.text, mark));
  const countRead = (mark) => cells.filter((cell) => canRead(cell, mark)).length;
  if (countRead(",") > countRead(".")) return ",";
  const isSettled = cells.some((cell) => canRead(cell, ".") && !canRead(cell, ","));
  const doubtful = cells.find((cell) => cell.text.includes(",") && canRead(cell, "."));
  if (doubtful && !isSettled) {
    const [grouped, decimal] = [".", ","].map((mark) => parseCell(doubtful.text, mark));
    throw new InputError(
      `${doubtful.place}: ${quote(doubtful.text)} could mean ${grouped} or ${decimal}. ` +
        "Remove the commas if they mark thousands, or add a 0 to this cell if they are decimal.",
    );
  }
  return ".";
}

/** Return a cell's value, or refuse the cell by its place. */
function checkCell({ text, place }, mark) {
  if (!text) throw new InputError(`${place} is empty. Fill it, or delete that row.`);
  const value = parseCell(text, mark);
  if (Number.isNaN(value)) {
    const example = `−1${mark}5`;
    throw new InputError(`${place}: ${quote(text)} is not a number such as ${example}.`);
  }
  if (!isInRange(value)) {
    throw new InputError(`${place}: ${quote(text)} is out of range. ${RANGE_ADVICE}`);
  }
  return value;
}
