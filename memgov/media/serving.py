"""Answers with a file so that no browser can run it as a page."""

import re

from django.http import HttpRequest, HttpResponse

from memgov.media.models import MediaFile

_RANGE = re.compile(r"bytes=(\d{1,12})-(\d{0,12})")


def file_response(request: HttpRequest, file: MediaFile, data: bytes) -> HttpResponse:
    """Send the file, or the range of it that a player asks for."""
    headers = {
        "Content-Disposition": f'attachment; filename="{file.pk}.{file.format}"',
        "Content-Security-Policy": "default-src 'none'; sandbox",
        "X-Content-Type-Options": "nosniff",
        "Cross-Origin-Resource-Policy": "same-origin",
        "Cache-Control": "private, no-store",
        "Accept-Ranges": "bytes",
    }
    if wanted := _RANGE.fullmatch(request.headers.get("Range", "")):
        first, last = int(wanted[1]), min(int(wanted[2] or len(data)), len(data) - 1)
        if first <= last:
            headers["Content-Range"] = f"bytes {first}-{last}/{len(data)}"
            return HttpResponse(data[first : last + 1], file.content_type, 206, headers=headers)
    return HttpResponse(data, file.content_type, headers=headers)
