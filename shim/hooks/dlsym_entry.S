/* dlsym. glibc finds its caller, and so the meaning of RTLD_NEXT and RTLD_DEFAULT, by the return
 * address. A look-up that is not ours must therefore leave by a jump, which C cannot promise.
 *
 *     answer = dlsym_answer(handle, name, return address);
 *     if (answer.forward) jump to answer.forward(handle, name); else return answer.symbol;
 */
        .text
        .globl  dlsym
        .type   dlsym, %function
        .p2align 4
dlsym:
        .cfi_startproc
#if defined(__x86_64__)
        endbr64
        mov     (%rsp), %rdx
        sub     $24, %rsp
        .cfi_adjust_cfa_offset 24
        mov     %rdi, (%rsp)
        mov     %rsi, 8(%rsp)
        call    dlsym_answer
        mov     (%rsp), %rdi
        mov     8(%rsp), %rsi
        add     $24, %rsp
        .cfi_adjust_cfa_offset -24
        test    %rdx, %rdx
        jz      1f
        jmp     *%rdx
1:      ret
#elif defined(__aarch64__)
        hint    #34 /* bti c */
        mov     x2, x30
        stp     x29, x30, [sp, #-32]!
        .cfi_adjust_cfa_offset 32
        .cfi_rel_offset x29, 0
        .cfi_rel_offset x30, 8
        mov     x29, sp
        stp     x0, x1, [sp, #16]
        bl      dlsym_answer
        mov     x16, x1
        mov     x17, x0
        ldp     x0, x1, [sp, #16]
        ldp     x29, x30, [sp], #32
        .cfi_adjust_cfa_offset -32
        .cfi_restore x29
        .cfi_restore x30
        cbz     x16, 1f
        br      x16
1:      mov     x0, x17
        ret
#endif
        .cfi_endproc
        .size   dlsym, . - dlsym

        .section .note.GNU-stack, "", %progbits
