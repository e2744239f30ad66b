# Writes the programs of Markdown pages into `folder`, as PAGE-N.c and PAGE-N.f90.
#
# A page's blocks in one language are joined, and a program ends with the block that holds
# "int main" or "end program". Lines between "<!-- c" and "-->" are a block that readers do not see.

function check_finished() {
    if (source["c"] source["f90"] != "") {
        print page ": an example belongs to no program" > "/dev/stderr"
        status = 1
    }
    source["c"] = source["f90"] = ""
}

FNR == 1 {
    check_finished()
    page = FILENAME
    sub(/.*\//, "", page)
    sub(/\.md$/, "", page)
    programs = 0
}

language && /^(```|-->)$/ {
    if (source[language] ~ /int main|end program/) {
        file = folder "/" page "-" ++programs "." language
        printf "%s", source[language] > file
        close(file)
        source[language] = ""
    }
    language = ""
}

language { source[language] = source[language] $0 "\n" }

/^(```|<!-- )c$/ {
    language = "c"
    source["c"] = source["c"] "#line " FNR + 1 " \"" FILENAME "\"\n"
}

/^(```|<!-- )fortran$/ { language = "f90" }

END {
    check_finished()
    exit status
}
