err-ignore: .ci/oasdiff-ignore.txt
