from aslant.cli import main

main()
