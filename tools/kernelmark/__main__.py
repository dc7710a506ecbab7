from kernelmark.cli import main

main()
