"""Workbooks for tests, written by libraries other than the ones that read them."""

import re
import zipfile

import xlsxwriter

SHEET = "xl/worksheets/sheet1.xml"


def write_xlsx(path, sheets, finish=None, **options):
    """A value may be a pair: what the cell stores, and its number format."""
    path.parent.mkdir(exist_ok=True)
    options |= {"default_date_format": "yyyy-mm-dd", "strings_to_formulas": False}
    with xlsxwriter.Workbook(path, options | {"strings_to_urls": False}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for row, values in enumerate(rows):
                for column, value in enumerate(values):
                    if isinstance(value, tuple):
                        value = value[0], book.add_format({"num_format": value[1]})
                    sheet.write(row, column, *(value if isinstance(value, tuple) else [value]))
        if finish:
            finish(book, book.worksheets()[0])
    return path


def rewrite(path, pattern, replacement, member=SHEET):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    text, changes = re.subn(pattern, replacement, members[member].decode())
    assert changes
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in (members | {member: text}).items():
            archive.writestr(name, content)


def prefix_elements(path):
    """Spell the first sheet as the Open XML SDK does: <x:row>."""
    rewrite(path, r"<(/?)(?=\w)", r"<\1x:")
    rewrite(path, "xmlns=", "xmlns:x=")
