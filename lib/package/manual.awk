# Writes a man page into `folder` for each documented group of calls in accrue.h.
#
# A page is a comment that starts "/** SUMMARY", and the declarations that follow it up to a blank
# line. The first call names the page, and the others become links to it. In the comment, a
# paragraph that starts "Word:" opens a section, and indented lines are shown as they are.

function escape(text) {
    gsub(/\\/, "\\\\e", text)
    gsub(/-/, "\\-", text)
    return text ~ /^[.']/ ? "\\&" text : text
}

# `name` is an argument, and is set in italics.
function mark_up(text) {
    text = escape(text)
    while (sub(/`/, "\\fI", text))
        sub(/`/, "\\fP", text)
    return text
}

function add_comment_line(text,    heading) {
    if (verbatim && text !~ /^    /) {
        body = body ".EE\n.RE\n"
        verbatim = 0
    }
    if (text == "") {
        new_paragraph = 1
        return
    }
    if (match(text, /^(Collective|Buffers|Order|Errors): /)) {
        heading = toupper(substr(text, 1, RLENGTH - 2))
        text = toupper(substr(text, RLENGTH + 1, 1)) substr(text, RLENGTH + 2)
        body = body ".SH " heading "\n"
    } else if (new_paragraph && body != "") {
        body = body ".PP\n"
    }
    new_paragraph = 0
    if (text ~ /^    /) {
        body = body (verbatim ? "" : ".RS 4\n.EX\n") escape(substr(text, 5)) "\n"
        verbatim = 1
    } else {
        body = body mark_up(text) "\n"
    }
}

function write_page(    file, list, i) {
    if (count == 0)
        names[++count] = "accrue"
    for (i = 1; i <= count; i++)
        list = list (i > 1 ? ", " : "") names[i]
    file = folder "/" names[1] ".3"
    printf ".TH %s 3 \"\" \"Accrue %s\" \"Accrue\"\n.nh\n.ad l\n", names[1], version > file
    printf ".SH NAME\n%s \\- %s\n", list, escape(summary) > file
    printf ".SH SYNOPSIS\n.nf\n.B #include <accrue.h>\n%s.fi\n", synopsis > file
    printf ".SH DESCRIPTION\n%s", body > file
    printf ".SH SEE ALSO\n%s\n", (synopsis == "" ? ".BR accrue\\-info (1)" : ".BR accrue (3)") > file
    close(file)
    for (i = 2; i <= count; i++) {
        file = folder "/" names[i] ".3"
        print ".so man3/" names[1] ".3" > file
        close(file)
    }
}

# One declaration, refilled to fit a terminal.
function add_declaration(text,    pieces, total, line, i) {
    match(text, /[A-Za-z_]+\(/)
    names[++count] = substr(text, RSTART, RLENGTH - 1)
    total = split(text, pieces, /, */)
    line = pieces[1]
    synopsis = synopsis ".PP\n"
    for (i = 2; i <= total; i++) {
        if (length(line pieces[i]) > 68) {
            synopsis = synopsis line ",\n"
            line = "        " pieces[i]
        } else {
            line = line ", " pieces[i]
        }
    }
    synopsis = synopsis line "\n"
}

/^\/\*\* / {
    summary = tolower(substr($0, 5, 1)) substr($0, 6)
    sub(/\.$/, "", summary)
    body = synopsis = ""
    count = 0
    state = "comment"
    next
}

state == "comment" {
    if ($0 == " */") {
        add_comment_line("")
        state = "declarations"
    } else {
        add_comment_line(substr($0, 4))
    }
    next
}

state == "declarations" {
    if ($0 == "" || /^#/) {
        write_page()
        state = ""
    } else if ((declaration = declaration $0) ~ /;$/) {
        add_declaration(declaration)
        declaration = ""
    }
}
