"""Zip archives, workbooks and BLM files, as tests make them."""

import io
import zipfile

import openpyxl
from openpyxl.xml.constants import REL_NS, SHEET_MAIN_NS

XMLNS = f'xmlns="{SHEET_MAIN_NS}"'


def zipped(files, method=zipfile.ZIP_DEFLATED, level=1):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, method, level)
    return buffer.getvalue()


def unzipped(data):
    archive = zipfile.ZipFile(io.BytesIO(data))
    return {name: archive.read(name) for name in archive.namelist()}


def book_of(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def saved(book):
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def with_sheet(rows, head="", after="", **parts):
    """The least that a workbook can be, around a sheet's XML."""
    return zipped(
        {
            "xl/workbook.xml": f'<workbook {XMLNS} xmlns:r="{REL_NS}"><sheets><sheet name="A" sheetId="1" r:id="1"/></sheets></workbook>',
            "xl/_rels/workbook.xml.rels": '<Relationships><Relationship Id="1" Type="x/worksheet" Target="/xl/a.xml"/>'
            '<Relationship Id="2" Type="x/sharedStrings" Target="strings.xml"/></Relationships>',
            "xl/a.xml": f"{head}<worksheet {XMLNS}><sheetData>{rows}</sheetData>{after}</worksheet>",
        }
        | {f"xl/{name}.xml": content for name, content in parts.items()}
    )


def inline(*cells):
    return "<row>" + "".join(f'<c t="inlineStr"><is><t>{cell}</t></is></c>' for cell in cells) + "</row>"


def blm(rows, names=("AGENT_REF", "SUMMARY", "PRICE"), count="", end="#END#\n"):
    lines = ["".join(f"{cell}^" for cell in cells) + "~\n" for cells in (names, *rows)]
    header = f"#HEADER#\nVersion : 3\nEOF : '^'\nEOR : '~'\nProperty Count : {count}\nGenerated Date : 02-01-2026\n"
    return f"{header}\n#DEFINITION#\n{lines[0]}\n#DATA#\n{''.join(lines[1:])}{end}".encode()
