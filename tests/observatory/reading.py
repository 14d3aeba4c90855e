"""Reads a page as a person does: its words, and where its links lead."""

import html
import re


def words_of(page):
    """The text in a page's main part, without markup, and with each run of white space made one space."""
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", page.partition("<main")[2] or page)).split())


def part_of(page, name):
    """The section or the article with this id."""
    return re.search(rf'<(section|article)[^>]* id="{name}".*?</\1>', page, re.DOTALL)[0]


def cards_of(page):
    return re.findall(r'<article class="card item work" id="(\w+)"', page)


def boxes_of(page):
    """The column of each box in a page's pictures, by the end of its address."""
    boxes = re.findall(r'<a href="/\w+/([\w-]+)"[^>]* transform="translate\((\d+)', page)
    return {name: int(x) // 244 for name, x in boxes}


def link_of(page, pattern):
    """The address of the first link whose tag or words match."""
    links = re.finditer(r'<a [^>]*href="([^"]*)".*?</a>', page)
    return next((html.unescape(link[1]) for link in links if re.search(pattern, link[0])), None)
